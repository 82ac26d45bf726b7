name: Run a Candor job
description: Submits a job file or a command, shows its logs, fetches its outputs, and fails if the job does. Cancelling the workflow cancels the job.
inputs:
  file: {description: The job file. Give this or command., default: ""}
  command: {description: "The lines that the job runs with sh -e, in place of a job file.", default: ""}
  flags: {description: "Further flags of candor submit, such as --gpus 1 --time 2h. They are split at white space.", default: ""}
  upload: {description: "The folder that the job works in a copy of; . sends the checkout.", default: ""}
  outputs: {description: "Patterns for the files that come back, one on each line.", default: ""}
  fetch: {description: "The folder that they come back to, in place of any files of the same names.", default: .}
  url: {description: The server., required: true}
  project: {description: The project., default: default}
  location: {description: The location., default: local}
  token: {description: "A token of Candor's. Without one, the workflow's OpenID Connect token is used.", default: ""}
  audience: {description: The audience of that token., default: candor}
  junit: {description: Where to write a JUnit report., default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      # Inputs go by the environment, so that none is read as a part of the script.
      env:
        CANDOR_URL: ${{ inputs.url }}
        CANDOR_TOKEN: ${{ inputs.token }}
        CANDOR_PROJECT: ${{ inputs.project }}
        CANDOR_LOCATION: ${{ inputs.location }}
        JOB_FILE: ${{ inputs.file }}
        JOB_COMMAND: ${{ inputs.command }}
        JOB_FLAGS: ${{ inputs.flags }}
        JOB_UPLOAD: ${{ inputs.upload }}
        JOB_OUTPUTS: ${{ inputs.outputs }}
        JOB_FETCH: ${{ inputs.fetch }}
        AUDIENCE: ${{ inputs.audience }}
        JUNIT: ${{ inputs.junit }}
      # With exec, the runner's signal reaches the command that cancels the job.
      run: exec "$GITHUB_ACTION_PATH/submit"
