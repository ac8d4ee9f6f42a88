data:
  name: table
  module: numeracy.datamodules.table.Table
