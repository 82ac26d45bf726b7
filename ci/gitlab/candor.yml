# A job that extends .candor submits a job file or a command, shows its logs, keeps its
# outputs as artifacts, and fails if the job does. Its image needs the candor program.
#
#   CANDOR_JOB_FILE  The job file.
#   CANDOR_COMMAND   The lines that the job runs with sh -e, in place of a job file. Write $$ for a $ that the job should see.
#   CANDOR_FLAGS     Further flags of candor submit, such as --gpus 1 --time 2h. They are split at white space.
#   CANDOR_UPLOAD    The folder that the job works in a copy of; . sends the checkout.
#   CANDOR_OUTPUTS   Patterns for the files that come back, one on each line.
#   CANDOR_FETCH     The folder that they come back to, which is kept as an artifact.
.candor:
  id_tokens:
    CANDOR_ID_TOKEN: {aud: candor}
  variables:
    CANDOR_JOB_FILE: job.yaml
    CANDOR_FETCH: candor-outputs
  interruptible: true
  script:
    - |
      CANDOR_TOKEN=${CANDOR_TOKEN:-$(CANDOR_TOKEN=$CANDOR_ID_TOKEN candor token exchange)}
      export CANDOR_TOKEN
      set -f
      # shellcheck disable=SC2086 # The flags are meant to be split.
      set -- ${CANDOR_FLAGS:-} ${CANDOR_UPLOAD:+--upload "$CANDOR_UPLOAD"} ${CANDOR_FETCH:+--fetch "$CANDOR_FETCH" --overwrite}
      set +f
      while read -r pattern; do
        set -- "$@" ${pattern:+--output "$pattern"}
      done <<END
      ${CANDOR_OUTPUTS:-}
      END
      if [ -n "${CANDOR_COMMAND:-}" ]; then
        set -- "$@" -- sh -ec "$CANDOR_COMMAND"
      else
        case $CANDOR_JOB_FILE in -?*) CANDOR_JOB_FILE=./$CANDOR_JOB_FILE ;; esac
        set -- "$@" "$CANDOR_JOB_FILE"
      fi
      candor submit --wait --name "gitlab-$CI_JOB_ID" --request-id "$CI_JOB_URL" --junit candor-junit.xml "$@"
  # Some runners kill a cancelled script without a signal that it could catch.
  after_script:
    - |
      if [ "$CI_JOB_STATUS" != success ]; then
        CANDOR_TOKEN=${CANDOR_TOKEN:-$CANDOR_ID_TOKEN} candor cancel --no-wait "gitlab-$CI_JOB_ID"
      fi
  artifacts:
    when: always
    paths: [$CANDOR_FETCH]
    reports: {junit: candor-junit.xml}
