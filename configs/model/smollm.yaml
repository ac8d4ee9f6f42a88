model:
  label: smollm
  name: HuggingFaceTB/SmolLM2-135M
