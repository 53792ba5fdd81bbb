"""python -m agentdiff.capture.worker JOB ANSWERS SUITE_FOLDER"""

import sys
from pathlib import Path

from agentdiff.capture.worker.attempts import attempts
from agentdiff.capture.worker.jobs import AgentJob, Refusal, append, read_all
from agentdiff.capture.worker.scores import scores
from agentdiff.capture.worker.tracediff_alias import alias_tracediff
from agentdiff.model.errors import AgentdiffError, ExitStatus


def main(job_file: str, answers: str, suite_folder: str) -> int:
    sys.path[:0] = [str(Path.cwd()), suite_folder]
    alias_tracediff()
    [job] = read_all(Path(job_file))
    try:
        for answer in attempts(job, Path(answers).parent) if isinstance(job, AgentJob) else scores(job):
            append(Path(answers), answer)
    except AgentdiffError as error:
        append(Path(answers), Refusal(str(error)))
        print(f"error: {error}", file=sys.stderr)
        return ExitStatus.BAD_INPUT
    return ExitStatus.DONE


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
