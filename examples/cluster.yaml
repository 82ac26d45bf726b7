# A shared cluster. Apply it with: candor apply -f examples/cluster.yaml
queues:
  - name: short
    default: true
    maxRunDuration: 1h
    weight: 2
  - name: gpu
    maxRunDuration: 48h
    nodeSelector: {accelerator: h100}
    limits: {cpus: 64, nvidia-h100-80gb: 16}

quotas:
  - {project: genomics, metric: CPUS, limit: 128}
  - {project: genomics, metric: "GPU_FAMILY:NVIDIA_H100", limit: 16, hard: true}

reservations:
  - name: training
    project: genomics
    nodes: gpu[01-02]
    specificReservationRequired: true

projects:
  - name: genomics
    # The password is a secret: printf %s "$password" | candor secret set --project genomics pull
    registries: [{host: registry.example.com, username: robot, password: projects/genomics/secrets/pull}]

# With a pool, the jobs of its locations get Compute Engine VMs, which cost money.
# pools:
#   - name: cloud
#     locations: [us-central1]
#     gce: {project: my-project, zones: [us-central1-a, us-central1-b]}
