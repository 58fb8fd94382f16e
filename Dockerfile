# The builder of the runtime image. Build it with `make image`, which supplies the inputs named in
# bootstrap/image/lock.json and then runs bootstrap/image/assemble.py in it, with no network.
# An engine's own layers hold times and labels, so only the script's output can have a fixed ID.
FROM scratch

# The installer, and a C library for it to run on. `sln` is a static `ln -s`.
ADD ./builder/micromamba-*.tar.bz2 /tools/
ADD ./builder/sysroot_linux-64-*.tar.bz2 /tools/
ENV HOME=/tools PATH=/opt/runtime/bin:/tools/bin:/tools/x86_64-conda-linux-gnu/sysroot/sbin
RUN ["sln", "/tools/x86_64-conda-linux-gnu/sysroot/lib64", "/lib64"]

# Python and its libraries, installed where the runtime image will have them.
COPY ./conda/ /tools/conda/
RUN ["micromamba", "create", "--yes", "--quiet", "--offline", "--no-rc", \
     "--root-prefix=/tools/mamba", "--prefix=/opt/runtime", "--file=/tools/conda/explicit.txt"]

# From here on, Python runs on the newer C library that was installed with it.
RUN ["sln", "/opt/runtime/x86_64-conda-linux-gnu/sysroot/lib64", "/lib64"]
RUN ["python", "-c", "import shutil; shutil.rmtree('/tools')"]
