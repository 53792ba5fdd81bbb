name: agentdiff
description: Runs your agent at both ends of a pull request, and comments on what it does differently.
branding:
  icon: git-pull-request
  color: purple

# An input left empty falls to agentdiff.toml, and then to the default named in its description.
inputs:
  command:
    description: The command that runs the agent's evals, such as `pytest evals/`. It is split into words, not given to a shell.
  suite:
    description: A suite file to run in place of a command.
  agent:
    description: The suite's agent, as module:function.
  working-directory:
    description: The agent's directory in the checkout.
    default: .
  base:
    description: The ref to compare against. Default, the commit where the pull request forked.
  head:
    description: The ref that may have changed. Default, the pull request's last commit.
  runs:
    description: Repeats of each ref. Default, 3.
  max-runs:
    description: The most repeats of each ref, those that confirm a suspected change included.
  evals:
    description: Only these tasks, comma-separated.
  install-mode:
    description: scripts-off, scripts-on or none. Default, scripts-off.
  fail-on:
    description: The gates that fail the job, comma-separated. Default, eval-regression, and rules if there are any.
  evaluator:
    description: Whose evals measure both refs if they changed. head, base or each. Default, head.
  validity-paths:
    description: More globs of evaluator files, separated by commas or lines.
  timeout:
    description: Seconds allowed for one repeat. Default, 3600.
  max-spend:
    description: Stop once the runs have cost this many US dollars.
  max-cost-increase-pct:
    description: Budget on the median cost. Default, 25.
  max-input-token-increase-pct:
    description: Budget on the median of uncached input tokens. Default, 100.
  max-output-token-increase-pct:
    description: Budget on the median of output tokens. Default, 100.
  max-duration-increase-pct:
    description: Budget on the median duration. Default, 100.
  args:
    description: Any other flags of `agentdiff run`.
  github-token:
    description: Writes the comment, which needs `pull-requests` write permission. Empty means no comment.
    default: ${{ github.token }}
  checkout-token:
    description: Fetches the base's submodules, LFS objects and sparse files. Give the one that actions/checkout got. Default, github-token.
  comment-key:
    description: Names this comparison's comment. Needed only where comparisons differ in nothing but their environment.
  allow-untrusted-head:
    description: Run for forks, and for events that outsiders can cause, such as issue_comment. Only for a job that has no secrets.
    default: "false"
  python:
    description: The interpreter for agentdiff itself, 3.11 or newer. The agent may use another.
    default: python3

outputs:
  verdict:
    description: green, yellow, red or inconclusive. Empty if no comparison could be made.
    value: ${{ steps.compare.outputs.verdict }}
  exit-code:
    description: The exit status of `agentdiff run`.
    value: ${{ steps.compare.outputs.exit-code }}
  report-md:
    description: The path of the Markdown report.
    value: ${{ steps.compare.outputs.report-md }}
  report-json:
    description: The path of the JSON report.
    value: ${{ steps.compare.outputs.report-json }}
  report-html:
    description: The path of the HTML report.
    value: ${{ steps.compare.outputs.report-html }}
  comment-url:
    description: The address of the comment.
    value: ${{ steps.publish.outputs.comment-url }}

# Python starts in the action's own source, so that no module of the pull request can stand in for ours.
runs:
  using: composite
  steps:
    - name: Check that the job is safe to run the agent in
      id: check
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_CHECKOUT_TOKEN: ${{ inputs.checkout-token }}
        INPUT_ALLOW_UNTRUSTED_HEAD: ${{ inputs.allow-untrusted-head }}
      run: |
        cd "$GITHUB_ACTION_PATH/src"
        if ! "$INPUT_PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
          echo "::error title=agentdiff::Python 3.11 or newer is needed. Add actions/setup-python, or set the input 'python'."
          exit 2
        fi
        "$INPUT_PYTHON" -E -m agentdiff.app.github check

    - name: Fetch what both refs need
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_CHECKOUT_TOKEN: ${{ inputs.checkout-token }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
      run: |
        cd "$GITHUB_ACTION_PATH/src"
        "$INPUT_PYTHON" -E -m agentdiff.app.github fetch

    - name: Install agentdiff
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        if [ ! -x "$RUNNER_TEMP/agentdiff/bin/agentdiff" ]; then
          "$INPUT_PYTHON" -I -m venv "$RUNNER_TEMP/agentdiff"
          "$RUNNER_TEMP/agentdiff/bin/python" -I -m pip install --quiet \
            --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"
        fi

    - name: Compare
      id: compare
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_WITHHELD: ${{ steps.check.outputs.withheld }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_RUNS: ${{ inputs.runs }}
        INPUT_MAX_RUNS: ${{ inputs.max-runs }}
        INPUT_EVALS: ${{ inputs.evals }}
        INPUT_INSTALL_MODE: ${{ inputs.install-mode }}
        INPUT_EVALUATOR: ${{ inputs.evaluator }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_VALIDITY_PATHS: ${{ inputs.validity-paths }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_MAX_SPEND: ${{ inputs.max-spend }}
        INPUT_MAX_COST_INCREASE_PCT: ${{ inputs.max-cost-increase-pct }}
        INPUT_MAX_INPUT_TOKEN_INCREASE_PCT: ${{ inputs.max-input-token-increase-pct }}
        INPUT_MAX_OUTPUT_TOKEN_INCREASE_PCT: ${{ inputs.max-output-token-increase-pct }}
        INPUT_MAX_DURATION_INCREASE_PCT: ${{ inputs.max-duration-increase-pct }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        for name in $INPUT_WITHHELD; do unset "$name"; done
        cd "$GITHUB_ACTION_PATH/src"
        INPUT_EXECUTABLE="$RUNNER_TEMP/agentdiff/bin/agentdiff" exec "$INPUT_PYTHON" -E -m agentdiff.app.github compare

    - name: Write the job summary and the comment
      id: publish
      if: ${{ !cancelled() && steps.check.outcome == 'success' }}
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_EVALS: ${{ inputs.evals }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORT_MD: ${{ steps.compare.outputs.report-md }}
        INPUT_EXIT_CODE: ${{ steps.compare.outputs.exit-code }}
      run: |
        cd "$GITHUB_ACTION_PATH/src"
        "$INPUT_PYTHON" -E -m agentdiff.app.github publish

    - name: Apply the gates
      shell: bash
      env:
        INPUT_EXIT_CODE: ${{ steps.compare.outputs.exit-code }}
      run: |
        case "$INPUT_EXIT_CODE" in
          0) exit 0 ;;
          1) echo "::error title=agentdiff::A gate failed. The report is in the job summary." ;;
          4) echo "::error title=agentdiff::The runs cost more than max-spend." ;;
          *) echo "::error title=agentdiff::The comparison could not be completed. The Compare step has the cause." ;;
        esac
        exit "$INPUT_EXIT_CODE"
