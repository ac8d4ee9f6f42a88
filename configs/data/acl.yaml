data:
  name: acl
  module: numeracy.datamodules.acl.Acl
