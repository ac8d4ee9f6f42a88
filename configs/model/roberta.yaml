model:
  label: roberta
  name: FacebookAI/roberta-base
