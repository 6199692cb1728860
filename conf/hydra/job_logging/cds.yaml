version: 1
disable_existing_loggers: false
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
root:
  level: ERROR
  handlers: [console]
loggers:
  cds:
    level: INFO
  bm25s:
    propagate: false # It sets its own level to DEBUG on import.
