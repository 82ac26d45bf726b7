name: projects/p/locations/l/jobs/train
createTime: "2027-01-01T09:00:00Z"
taskGroups:
  - taskCount: "3"
    taskSpec:
      maxRunDuration: 3600s
      runnables:
        - script:
            text: |
              #!/bin/sh
              if true; then
                echo é数
              fi
        - container:
            commands:
              - -c
              - 'echo a: b'
long: word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word end
longQuoted: 'note: word word word word word word word word word word word word word word word word word word word word word word word word word word word word word word end'
otherTypes:
  - 1
  - -1.5
  - true
  - null
  - {}
  - []
  - - - nested
textLikeOtherTypes:
  - ""
  - "1.10"
  - "010"
  - "1e3"
  - "0x10"
  - "0b-1"
  - "1_000"
  - "true"
  - no
  - on
  - "null"
  - "~"
  - 1:30
  - "2027-01-01"
  - "<<"
symbols:
  - '# c'
  - '*star'
  - '- item'
  - '{a}'
  - it's
  - '''single'''
  - '"double"'
  - back\slash
  - "\U0001F600"
spaces:
  - " lead"
  - 'trail '
  - |-
    one
    two
  - |+
    kept

  - "\nfirst"
  - "line \nnext"
  - "last\nline "
  - "tab\tbed\n"
controls:
  - "\e[2J"
  - "a\r\nb"
  - "\u202e"
  - "\L"
labels:
  "123": x
  a b: y
  "": z
