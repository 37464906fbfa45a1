# The libraries that espalier::models links. docs/install.md names their packages.
find_package(PkgConfig REQUIRED)
pkg_check_modules(espalier_model_files REQUIRED IMPORTED_TARGET assimp libexif liblzma libturbojpeg
                  libwebpdemux libwebp libzip libzstd stb zlib)
find_package(meshoptimizer REQUIRED)
