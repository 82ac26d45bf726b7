version: "2"

run:
  build-tags: [real, slow]
  allow-serial-runners: true # wait for another run instead of failing

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - {pattern: ^os\.RemoveAll$, msg: it deletes through mounts; use internal/shared/remove}
    misspell:
      ignore-rules: [cancelled, thrid] # Google's spelling of the state, and PMI's key for a thread
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB,*testing.B"}]
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: ^(internal/client|examples)/, linters: [bodyclose]} # client.Decode closes each body
      - {path: ^internal/client/slurm/, text: ST1005} # Slurm's messages begin with a capital

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
