_target_: cds.generation.server.Server
name: server
url: ??? # such as http://localhost:8000/v1; a key goes in OPENAI_API_KEY
api: completions # or chat
hosted: false # true sends only the fields that OpenAI defines
extra_body: null # more fields for each request, such as {reasoning_effort: low}
concurrency: 32
retries: 5
timeout: 600 # seconds for one request
