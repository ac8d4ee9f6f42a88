model:
  label: finbert
  name: ProsusAI/finbert
