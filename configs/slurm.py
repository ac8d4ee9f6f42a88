"""The settings of the launchers, which are mostly Slurm's."""

from dataclasses import dataclass

from numeracy.configs.setting import MACHINE, setting


@dataclass
class LauncherConfig:
    kind: str = setting("local", "set by the launcher group", MACHINE, choices=("local", "gpus", "slurm"))
    partition: str | None = setting(None, "Slurm's partition", MACHINE)
    account: str | None = setting(None, "Slurm's account", MACHINE)
    qos: str | None = setting(None, "Slurm's quality of service", MACHINE)
    constraint: str | None = setting(None, "the features that nodes must have", MACHINE)
    time: str = setting("240", "the time limit, in minutes or as Slurm spells it", MACHINE)
    nodes: int | None = setting(None, "nodes for each job; by default trainer.num_nodes, or 1", MACHINE, least=1)
    gpus: int | None = setting(None, "GPUs on each node; by default one a process", MACHINE, least=0)
    gpu_type: str | None = setting(None, "the kind of GPU as Slurm names it, such as h100", MACHINE)
    cpus: int = setting(4, "CPU cores for each process", MACHINE, least=1)
    memory: str | None = setting(None, "memory on each node, such as 64G", MACHINE)
    setup: str | None = setting(None, "shell commands to run before each job, such as 'module load cuda'", MACHINE)
    sbatch: str | None = setting(None, "more options for sbatch, such as '--exclusive --mail-type=END'", MACHINE)
    parallel: int = setting(64, "how many jobs of an array run at once", MACHINE, least=1)
    print: bool = setting(False, "print the sbatch script, and submit nothing", MACHINE)
    wait: bool = setting(True, "wait for Slurm's jobs, and report how they ended", MACHINE)
