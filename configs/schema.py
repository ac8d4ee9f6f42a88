"""Every setting, with its type, default and a line of help."""

from dataclasses import dataclass, field
from typing import Any

EVIDENCE = ("lm", "neighbours", "words", "copies", "nearness", "key")


def setting(default: Any, help: str, *, results: bool = True, **limits: Any) -> Any:
    """`results=False` keeps a setting out of the run's identity. `limits`: choices, least, above, most."""
    metadata = {"help": help, "results": results, **limits}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass
class ModelConfig:
    name: str = setting("", "a Hugging Face id or a folder", results=False)
    label: str | None = setting(None, "the model's short name in folders, tables and W&B", results=False)
    revision: str | None = setting(None, "a branch, tag or commit on the hub", results=False)
    trust_remote_code: bool = setting(False, "run code that comes with the model", results=False)
    dropout: float | None = setting(None, "replaces all of the model's dropout rates", least=0, most=0.9)
    frozen: bool = setting(False, "leave the encoder as it is, and fit only a classifier's last layer")
    freeze_embeddings: bool = setting(False, "do not train the token embeddings")
    relations: bool = setting(False, "also give that layer computed relations between the numerals (QNLI, QQA)")
    fast: bool = setting(True, "run BERT and RoBERTa without padding; false takes transformers' own path")
    gradient_checkpointing: bool = setting(False, "recompute activations to save memory", results=False)


@dataclass
class Columns:
    text: str | None = setting(None, "the passage")
    label: str | None = setting(None, "the answer")
    premise: str | None = setting(None, "QNLI's first statement")
    hypothesis: str | None = setting(None, "QNLI's second statement")
    question: str | None = setting(None, "QQA's question")
    option1: str | None = setting(None, "QQA's first option")
    option2: str | None = setting(None, "QQA's second option")
    masked: str | None = setting(None, "QP's text with [Num] for the numeral")
    number: str | None = setting(None, "QP's numeral")
    offset: str | None = setting(None, "where QP's numeral starts in the text")
    length: str | None = setting(None, "how many characters QP's numeral has")
    group: str | None = setting(None, "rows that share this stay in one split")
    date: str | None = setting(None, "an ISO date, for data.split_by=date")


@dataclass
class DataConfig:
    name: str = setting("", "the dataset's short name in folders, tables and W&B", results=False)
    module: str = setting("", "the import path of its DataModule", results=False)
    path: str | None = setting(None, "its file, or any folder above; without it, it is downloaded", results=False)
    seed: int = setting(0, "fixes splits, folds and CND", least=0)
    batch_size: int = setting(32, "examples in a training step, over all devices together", least=1)
    max_length: int = setting(512, "tokens in an example, and at most the model's limit", least=8, most=30000)
    max_tokens: int | None = setting(
        None,
        "tokens in a forward pass (by default 1536 to 16384); lower it to save memory",
        results=False,
        least=1,
    )
    folds: int = setting(0, "cross-validation folds, or 0 for one split", least=0)
    keep_together: str = setting(
        "none",
        "also keep rows with one premise, or one wording, in one split",
        choices=("none", "premise", "wording"),
    )
    split_by: str = setting("random", "by date, the test rows are the latest", choices=("random", "date"))
    limit: int | None = setting(None, "use a seeded sample of this many rows of each split", least=1)
    columns: Columns = field(default_factory=Columns)
    options: dict[str, Any] = setting({}, "further arguments for the DataModule: data.options.NAME=VALUE")


@dataclass
class NumeralsConfig:
    words: bool = setting(False, "read English number words, such as twenty-one")
    scales: bool = setting(False, "read 3.5 million and 40k as one numeral each, at their full value")
    signs: bool = setting(False, "read a minus sign as part of the numeral")
    locale: str = setting("en", "whose separators the digits use, such as de for 1.234,5")


@dataclass
class OptimConfig:
    lr: float = setting(5e-5, "Adam's peak learning rate", above=0)
    weight_decay: float = setting(0.0, "decoupled weight decay on matrices", least=0)
    warmup: float = setting(0.06, "the share of steps over which the rate rises", least=0, most=1)
    schedule: str = setting("linear", "what the rate does after the warm-up", choices=("linear", "constant"))
    clip: float = setting(1.0, "the largest gradient norm, or 0 for any", least=0)


@dataclass
class TrainerConfig:
    max_epochs: int = setting(3, "passes over the training data", least=1)
    max_steps: int = setting(-1, "stop after this many steps if that is sooner; -1 for no limit", least=-1)
    precision: str = setting(
        "auto", "auto takes the hardware's fastest", choices=("auto", "32-true", "bf16-mixed", "16-mixed")
    )
    accelerator: str = setting(
        "auto",
        "auto takes CUDA if there is one",
        results=False,
        choices=("auto", "cpu", "gpu", "cuda", "mps"),
    )
    devices: str = setting("auto", "processes on each node; auto: the launcher's, else 1; -1: all GPUs", results=False)
    num_nodes: int | None = setting(None, "nodes, as started by torchrun or Slurm", results=False, least=1)
    strategy: str = setting(
        "auto",
        "for several processes",
        results=False,
        choices=("auto", "ddp", "ddp_find_unused_parameters_true"),
    )
    log_every_n_steps: int = setting(10, "how often the curves get a point", results=False, least=1)
    checkpoint_minutes: float = setting(5.0, "how often to save a point to resume from", results=False, least=0)
    checkpoint_steps: int | None = setting(None, "also save every so many steps", results=False, least=1)
    timeout_minutes: float = setting(30.0, "how long a process waits for the others", results=False, above=0)


@dataclass
class CndConfig:
    train: int = setting(80_000, "training statements, of which 10% validate", least=2)
    t1: int = setting(20_000, "test statements with numbers from 0 to 199,999", least=1)
    t2: int = setting(10_000, "test statements with numbers from 4,000,000 to 5,000,000", least=1)
    hard: int = setting(0, "statements in each of the six hard test sets", least=0)
    mix: str = setting(
        "paper", "near adds near misses up to 199,999; rich has all kinds of numeral", choices=("paper", "near", "rich")
    )
    trace_points: int = setting(20, "how often T1 and T2 are traced during training; 0 for never", least=0)
    trace_size: int = setting(1000, "statements of each test set in the trace", least=1)


@dataclass
class MnpConfig:
    oov_target: str = setting(
        "skip", "the training target of a numeral that no token has", choices=("skip", "nearest", "first")
    )
    finetune_share: float = setting(
        1.0, "the share of training passages to fine-tune on; knn.fusion learns from the rest", least=0, most=1
    )
    vocabulary: str | None = setting(None, "the model whose tokens count as known; by default the one under test")


@dataclass
class KnnConfig:
    k: int = setting(50, "neighbours", least=1)
    lam: float = setting(0.2, "the weight of p_kNN against p_LM", least=0, most=1)
    temperature: float = setting(1.0, "divides the distances before the softmax", above=0)
    distance: str = setting("squared", "the squared L2 distance, or its root", choices=("squared", "l2"))
    tune: bool = setting(False, "choose k, lam and temperature on the validation data")
    fusion: bool = setting(False, "learn to weigh the LM, the neighbours and more evidence, in place of lam")
    fusion_without: list[str] = setting([], f"evidence to leave out, for ablations: {', '.join(EVIDENCE)}")
    tolerance: int | None = setting(None, "also rank for this error, in percent: 10, 30 or 50")
    layer: int = setting(-2, "the index into hidden_states that gives the keys")
    window: str = setting("mask", "the context range of a key: mask, aroundN, afterN, around_all or after_all")
    compare_windows: list[str] = setting([], "further context ranges, scored by kNN alone from the same pass")
    compare_corpora: list[str] = setting([], "further datastores to build and score by kNN alone: DATA or DATA=PATH")
    datastore: list[str] = setting([], "datastores to search, in place of the training data's", results=False)
    index: str = setting("exact", "how to search", choices=("exact", "approximate"))
    probes: int | None = setting(None, "lists that the approximate index visits; more is slower and surer", least=1)
    backend: str = setting("auto", "what runs the exact search", results=False, choices=("auto", "faiss", "torch"))
    shown: int = setting(5, "neighbours kept with each prediction", least=0)


@dataclass
class WandbConfig:
    mode: str = setting(
        "auto",
        "auto is online if logged in, else offline",
        results=False,
        choices=("auto", "online", "offline", "disabled"),
    )
    project: str | None = setting(None, "WANDB_PROJECT, or else numeracy", results=False)
    entity: str | None = setting(None, "the team or user", results=False)
    group: str | None = setting(None, "by default task, data, model and notation", results=False)
    tags: list[str] = setting([], "further tags", results=False)
    artifacts: bool = setting(False, "also log the model and the datastore", results=False)


@dataclass
class LauncherConfig:
    kind: str = setting("local", "set by the launcher group", results=False, choices=("local", "gpus", "slurm"))
    partition: str | None = setting(None, "Slurm's partition", results=False)
    account: str | None = setting(None, "Slurm's account", results=False)
    qos: str | None = setting(None, "Slurm's quality of service", results=False)
    constraint: str | None = setting(None, "the features that nodes must have", results=False)
    time: str = setting("240", "the time limit, in minutes or as Slurm spells it", results=False)
    nodes: int | None = setting(None, "nodes for each job; by default trainer.num_nodes, or 1", results=False, least=1)
    gpus: int | None = setting(None, "GPUs on each node; by default one a process", results=False, least=0)
    cpus: int = setting(4, "CPU cores for each process", results=False, least=1)
    memory: str | None = setting(None, "memory on each node, such as 64G", results=False)
    parallel: int = setting(64, "how many jobs of an array run at once", results=False, least=1)
    print: bool = setting(False, "print the sbatch script, and submit nothing", results=False)
    wait: bool = setting(True, "wait for Slurm's jobs, and report how they ended", results=False)


@dataclass
class Config:
    task: str = setting("", "what to train or score")
    notation: str = setting("original", "original, digit, scientific, columns, or an import path", results=False)
    seed: int = setting(0, "affects training alone: new weights, order and dropout", least=0, most=2**32 - 1)
    init_from: str | None = setting(None, "start from this run's model, in its notation", results=False)
    pretrain: str = setting(
        "none", "cnd trains the CN-model first, or reuses it", results=False, choices=("none", "cnd")
    )
    run: str | None = setting(None, "for evaluate: the finished run to score again", results=False)
    split: str = setting("test", "val leaves the test data unscored", choices=("test", "val"))
    run_dir: str | None = setting(None, "the run folder; by default runs/NAME-HASH", results=False)
    runs_root: str | None = setting(None, "the folder above new runs, in place of runs/", results=False)
    overwrite: bool = setting(False, "discard what the run folder holds", results=False)
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    numerals: NumeralsConfig = field(default_factory=NumeralsConfig)
    optim: OptimConfig = field(default_factory=OptimConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    cnd: CndConfig = field(default_factory=CndConfig)
    mnp: MnpConfig = field(default_factory=MnpConfig)
    knn: KnnConfig = field(default_factory=KnnConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    launcher: LauncherConfig = field(default_factory=LauncherConfig)
