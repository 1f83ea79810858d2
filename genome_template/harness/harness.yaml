entrypoint: python3 harness/main.py
knobs:
  # loop: think and use tools. The others make one short call; see oneshot.py.
  approach: {value: loop, choices: [loop, direct, program, expression]}
  # How many of your own solutions that a checker passed are shown as examples.
  examples: {value: 0, min: 0, max: 8}
  max_steps: 60
  max_tokens: 4096  # for one reply; doubled when a reply does not fit
  temperature: null  # null: the provider's default in the loop, 0 in the other approaches
  stream: true
  compact_at: 0.6  # share of the context window
  repeat_limit: 3  # failures of one call before it is refused; 0 turns the guard off
  reflect: auto  # auto (when there is something to learn), always or never
