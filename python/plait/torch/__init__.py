"""The back end of torch.compile, which an entry point registers as "plait"."""
