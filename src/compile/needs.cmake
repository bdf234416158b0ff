# Cached code belongs to one build of the compiler.
target_link_options(plait_core INTERFACE LINKER:--build-id=sha1)
