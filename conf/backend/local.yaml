_target_: cds.generation.local.Local
name: local
