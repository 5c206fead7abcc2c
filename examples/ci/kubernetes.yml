# Eight shards, four at a time. The claim holds the project, and gets the runs.
# Afterwards, in that folder: pruefstand merge shards
apiVersion: batch/v1
kind: Job
metadata:
  name: pruefstand-eval
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 4
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # The sandbox makes namespaces and mounts /proc.
      hostUsers: false
      containers:
        - name: shard
          image: registry.example.com/pruefstand:0.1.0
          workingDir: /project
          command: [sh, -c]
          # A verdict is no reason to run a shard again. Only the merge decides.
          args:
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              pruefstand eval --shard "$shard/8" --run-dir "shards/$shard"
              case $? in 0 | 1 | 100) ;; *) exit 1 ;; esac
          envFrom:
            - secretRef: {name: model-keys}
          securityContext:
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: project, mountPath: /project}
      volumes:
        - name: project
          persistentVolumeClaim: {claimName: pruefstand-project}
