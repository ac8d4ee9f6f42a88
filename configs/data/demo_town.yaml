data:
  name: demo_town
  module: numeracy.datamodules.demo_town.DemoTown
