data:
  name: stress
  module: numeracy.datamodules.equate.StressTest
