data:
  name: reuters
  module: numeracy.datamodules.reuters.Reuters
