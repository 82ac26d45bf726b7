on: push
permissions:
  contents: read
  id-token: write
jobs:
  train:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./ci/github # from another repository: OWNER/REPOSITORY/ci/github@REF
        with:
          url: https://batch.example.com
          project: genomics
          command: python train.py --lr 0.01 # or a job file, as in file: job.yaml
          flags: --gpus 1 --time 2h
          upload: .
          outputs: results/**
          junit: report.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results
