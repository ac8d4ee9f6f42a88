model:
  label: bert
  name: google-bert/bert-base-uncased
