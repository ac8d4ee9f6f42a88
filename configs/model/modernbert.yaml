model:
  label: modernbert
  name: answerdotai/ModernBERT-base
