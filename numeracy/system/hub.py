"""Why the Hugging Face Hub, or another server, did not send a file."""

import os


def is_offline() -> bool:
    return os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")


def explain_failure(error: BaseException) -> str:
    """The cause and the fix as sentences, or "" if `error` is not a failed download."""
    chain = [error]  # transformers and huggingface_hub wrap every cause in the same few errors
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    # By name, because the Hub's HTTP library differs between its releases.
    kinds = {kind.__name__ for link in chain for kind in type(link).__mro__}
    statuses = {getattr(getattr(link, "response", None), "status_code", 0) for link in chain}
    if "OfflineModeIsEnabled" in kinds or ("LocalEntryNotFoundError" in kinds and is_offline()):
        return "HF_HUB_OFFLINE is set, and it is not in the cache. Run `numeracy fetch` where there is a network."
    if "GatedRepoError" in kinds:
        return "It is gated. Accept its terms on its page on the Hub, then run `hf auth login` or set HF_TOKEN."
    if 429 in statuses:
        return "The server limits requests (429). Wait a few minutes; on the Hub, setting HF_TOKEN raises the limit."
    if "RepositoryNotFoundError" in kinds:
        return "It is not on the Hub, or is private. Check the name; if it is private, set HF_TOKEN."
    if status := max(statuses):
        return f"The server answered {status}. " + ("Try again later." if status >= 500 else "Check name and access.")
    if kinds & {"TransportError", "RequestException"}:
        return "The server cannot be reached, or the connection broke. Check the network and any proxy, and run again."
    return ""
