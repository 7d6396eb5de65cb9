# A Ray cluster on AWS: `ray up cluster.yaml`, from the top of the checkout. See docs/cluster.md.
# This file is checked against Ray's schema, but it has never been launched in a cloud.
cluster_name: skewtune
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  # Ray's security group admits SSH from anywhere, and other traffic only between the nodes.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # On demand: it holds the driver, the journal and the results.
  head:
    resources: {}
    node_config:
      InstanceType: m6i.2xlarge
      # Ubuntu 24.04 for x86-64 in us-east-1. Ray's default, 18.04, is too old for pyarrow's wheels.
      # docs/cluster.md shows how to look up the current image of any region.
      ImageId: &image ami-084568db4383264d4
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 140, Encrypted: true}
  # A reclaimed spot worker loses only its running evaluations, which are run again.
  # Workers have no IamInstanceProfile: only the head writes to `--storage`, and the role that Ray
  # creates for it lacks the iam:PassRole permission that launching them with one would need.
  spot_worker:
    resources: {}
    min_workers: 0
    max_workers: 8
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

file_mounts:
  ~/skewtune-source: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]
# The head's exact versions, which a worker must match however much later it starts.
cluster_synced_files: [~/skewtune-versions]

setup_commands:
  - test -x ~/.local/bin/uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  - grep -q '/env/bin' ~/.bashrc || echo 'export PATH="$HOME/env/bin:$HOME/.local/bin:$PATH" RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
head_setup_commands:
  - test -x ~/env/bin/python || uv venv --python 3.14 ~/env
  - uv pip install --python ~/env --compile-bytecode --reinstall-package skewtune "$HOME/skewtune-source[dashboard]" boto3
  - mkdir -p ~/skewtune-versions
  - python -c 'import platform; print(platform.python_version())' > ~/skewtune-versions/python
  - uv pip freeze --python ~/env > ~/skewtune-versions/requirements.txt
worker_setup_commands:
  - test -x ~/env/bin/python || uv venv --python "$(cat ~/skewtune-versions/python)" ~/env
  - uv pip install --python ~/env --compile-bytecode --reinstall-package skewtune -r ~/skewtune-versions/requirements.txt

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
