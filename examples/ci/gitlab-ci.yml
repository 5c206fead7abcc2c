# The image is built from the Containerfile. The runner must allow user namespaces; `pruefstand doctor` says how.
default:
  image:
    name: registry.example.com/pruefstand:0.1.0
    entrypoint: [""]

stages: [check, eval, merge]

check:
  stage: check
  script: pruefstand check -o check.xml
  artifacts:
    when: always
    reports: {junit: check.xml}

eval:
  stage: eval
  parallel: 4
  # Only the merge decides.
  allow_failure: {exit_codes: [1, 100]}
  script:
    - pruefstand eval --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --seed "$CI_PIPELINE_ID" --run-dir "shards/$CI_NODE_INDEX"
  artifacts:
    when: always
    paths: [shards]

merge:
  stage: merge
  script: pruefstand merge shards -o eval.xml -o eval.html
  artifacts:
    when: always
    paths: [eval.html]
    reports: {junit: eval.xml}
