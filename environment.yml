# All that a build needs, without root. Its system root is glibc 2.28, so the wheel is built here too.
name: plait
channels: [conda-forge]
dependencies:
  - clangxx 22.1.*
  - llvmdev 22.1.*
  - lld 22.1.*
  - sysroot_linux-64 2.28.*
  - cmake
  - ninja
  - make
  - ccache
  - pkg-config
  - isl 0.25.*  # as in Debian 12: the proof's budgets count its operations
  - fmt
  - cli11
  - nlohmann_json
  - libpng
  - libjpeg-turbo
  - libexif
  - libzip
  - libsqlite 3.53.3  # other builds bring all of ICU
  - zlib
  - zstd
  - cpp-httplib
  - opencl-headers
  - python 3.11.*
  - pip
  - auditwheel
  - patchelf
  - gtest
  - gmock
