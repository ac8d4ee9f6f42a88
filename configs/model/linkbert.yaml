model:
  label: linkbert
  name: michiyasunaga/LinkBERT-base
