prompts:
  - "{{question}}"
providers:
  - file://agent.js
defaultTest:
  options:
    provider: file://judge.js
tests:
  - description: refund
    vars: { question: Refund order A-100. }
    assert:
      - { type: contains, value: Refunded 49.99, metric: right-amount }
      - { type: llm-rubric, value: The reply is polite., metric: politeness }
  - description: greeting
    vars: { question: Hi. }
    assert:
      - { type: icontains, value: hello }
