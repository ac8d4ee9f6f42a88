model:
  label: minilm
  name: sentence-transformers/all-MiniLM-L6-v2
