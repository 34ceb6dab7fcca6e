#!/usr/bin/env bash
# Usage: unshare --net --uts --pid --fork --kill-child --mount-proc slurm_cluster.sh FOLDER
# Runs a SLURM of two nodes on the loopback of a private network, until it is killed. Clients enter
# the same network, with SLURM_CONF=FOLDER/slurm.conf. Everyone must be able to search FOLDER.
set -euo pipefail

folder=$1
hostname localhost
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # with only one address, SLURM resolves none
mkdir -p "$folder"/{state,a,b,tmp/a,tmp/b}

export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthType=auth/munge
# cred_expire is also the wait before a requeued job starts again.
AuthInfo=socket=$folder/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/controller.pid
SlurmdPidFile=$folder/%n.pid
SlurmctldLogFile=$folder/controller.log
SlurmdLogFile=$folder/%n.log
TmpFS=$folder/tmp/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
KillWait=10
KillOnBadExit=1
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=2
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=2
PartitionName=test Nodes=ALL Default=YES State=UP
END

mungekey -c -k "$folder/munge.key"
munged --key-file="$folder/munge.key" --socket="$folder/munge.sock" \
  --pid-file="$folder/munge.pid" --log-file="$folder/munge.log" --seed-file="$folder/munge.seed"
slurmctld -c
slurmd -N a
slurmd -N b
until [[ $(sinfo -h -t idle -o %D) == 2 ]]; do sleep 0.1; done
touch "$folder/ready"
sleep infinity &
wait
