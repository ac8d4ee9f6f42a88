#!/usr/bin/env bash
# A one-node Slurm on loopback, for trying launcher=slurm. It needs root and Debian's slurm-wlm and munge.
#   scripts/local_slurm.sh DIR [CONTROLLER_PORT NODE_PORT]
# It runs until it is interrupted. Clients need SLURM_CONF=DIR/slurm.conf.
set -euo pipefail
mkdir -p "$1"/{state,spool}
dir=$(realpath "$1")
host=$(hostname -s)
export PATH=$PATH:/usr/sbin SLURM_CONF=$dir/slurm.conf

cat >"$SLURM_CONF" <<EOF
ClusterName=numeracy
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${2:-6817}
SlurmdPort=${3:-6818}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$dir/munge.socket,cred_expire=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
ReturnToService=2
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=hidden Nodes=ALL Hidden=YES State=UP
EOF

head -c 128 /dev/urandom >"$dir/munge.key"
chmod 600 "$dir/munge.key"
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
munged --foreground --force --socket="$dir/munge.socket" --key-file="$dir/munge.key" \
  --pid-file="$dir/munged.pid" --seed-file="$dir/munged.seed" 2>"$dir/munged.log" &
for _ in $(seq 100); do [ -S "$dir/munge.socket" ] || sleep 0.1; done
slurmctld -D 2>/dev/null &
slurmd -D 2>/dev/null &
for _ in $(seq 60); do
  if [ "$(sinfo --noheader --format=%T 2>/dev/null)" = idle ]; then
    echo "Slurm is up: export SLURM_CONF=$SLURM_CONF"
    wait
  fi
  sleep 0.5
done
echo "Slurm did not start. See the logs in $dir." >&2
exit 1
