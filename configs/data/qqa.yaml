data:
  name: qqa
  module: numeracy.datamodules.qqa.Qqa
