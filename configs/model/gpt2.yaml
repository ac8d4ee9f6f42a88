model:
  label: gpt2
  name: openai-community/gpt2
