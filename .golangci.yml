version: "2"
linters:
  enable:
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  exclusions:
    rules:
      # Failing to print is not something a command can report.
      - linters: [errcheck]
        text: "fmt\\.Fprint"
formatters:
  enable:
    - gofmt
