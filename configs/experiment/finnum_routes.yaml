# preset=best on FinNum, beside the same with a head that spells numerals, or with a decoder as the fusion's model.
# It scores the validation data. Run the winner again with split=test.
defaults: {task: mnp, preset: best}
split: val
sweep:
  - {mnp.loss: [cross_entropy, ntl], mnp.head: [vocabulary, digits]}
  - {model.name: HuggingFaceTB/SmolLM2-135M, model.label: smollm}
