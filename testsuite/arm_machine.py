"""An emulated AArch64 machine with a real kernel. It sees the host's files under the same paths."""

import lzma
import select
import shlex
import shutil
import subprocess

import matrix
import packages
from targets import SOURCE, run

ROOT = matrix.ROOT / "aarch64"
COMPILER = matrix.ROOT / "gcc-aarch64/bin/aarch64-conda-linux-gnu-gcc"
MODULES = "virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p".split()

INIT = """#!/busybox sh
/busybox mkdir -p /bin /host /new
/busybox --install /bin
for module in {modules}; do [ -e /$module.ko ] && insmod /$module.ko; done
mount -t 9p -o trans=virtio,msize=512000,cache=loose,ro host /host
mount -t tmpfs -o size=90% root /new
cd /new
mkdir -p usr opt proc sys dev tmp .{matrix} .{source} .{work}
chmod 1777 tmp
ln -s usr/bin usr/lib usr/sbin .
cp -a /host{root}/etc .
printf 'root:x:0:0::/tmp:/bin/sh\\nnobody:x:65534:65534::/:/bin/sh\\n' >etc/passwd
mount --bind /host{root}/usr usr
mount --bind /host{matrix} .{matrix}
mount --bind /host{source} .{source}
mount -t 9p -o trans=virtio,msize=512000,cache=mmap work .{work}
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devtmpfs dev dev
mkdir dev/shm dev/pts
mount -t devpts pts dev/pts
# gdb reads a script byte by byte, which is slow from a shared folder.
cp -a .{work}/pyframes opt
ip link set lo up
ulimit -c unlimited
stty -echo
export PATH=/opt/pyframes/bin:{work}/tools:/usr/bin:/usr/sbin HOME=/tmp LC_ALL=C.UTF-8
export PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1 PYFRAMES_TIMEOUT=300
export PYFRAMES_TEST_TIME_LIMIT=400
export LD_LIBRARY_PATH=/usr/lib/aarch64-linux-gnu/blas:/usr/lib/aarch64-linux-gnu/lapack
mount --move . /
exec chroot . /bin/bash -c 'cd /tmp; echo @@@ 0; while read -r job; do
    rm -f /out; setsid bash -e $job </dev/null >/out 2>&1; status=$?
    cp /out $job.out; echo @@@ $status; done'
"""


def python(name):
    return "/usr/bin/python3" if name == "python-debian" else str(ROOT / name / "bin/python")


class ArmMachine:
    """`work` is shared with it, and pyframes' tarball is installed there."""

    def __init__(self, work, kernel="kernel", root="root", processors=1):
        self.work, self.root, self.jobs = work, ROOT / root, 0
        packages.unpack("aarch64", work / "pyframes")
        (work / "tools").mkdir()
        # Debian makes these links as it configures a package, and here they are only unpacked.
        for name, program in ("awk", "mawk"), ("cc", "gcc"), ("c++", "g++"):
            (work / "tools" / name).symlink_to(f"/usr/bin/{program}")
        (image,) = (ROOT / kernel / "boot").glob("vmlinuz*")
        command = "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off -m 4G -nic none"
        command += f" -smp {processors} -display none -monitor none -serial stdio -no-reboot"
        words = [*command.split(), "-kernel", image, "-initrd", self.write_initrd(kernel)]
        words += ["-append", "console=ttyAMA0 loglevel=2 panic=-1 mitigations=off"]
        for tag, path in ("host", "/,readonly=on,multidevs=remap"), ("work", work):
            words += ["-fsdev", f"local,id={tag},path={path},security_model=none"]
            words += ["-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
        self.process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.wait(300)

    def write_initrd(self, kernel):
        folder = self.work / "initrd"
        folder.mkdir()
        shutil.copy(self.root / "usr/bin/busybox", folder)
        for path in (ROOT / kernel / "usr/lib/modules").rglob("*.ko*"):
            name = path.name.split(".")[0]
            if name in MODULES:
                read = lzma.decompress if path.suffix == ".xz" else bytes
                (folder / f"{name}.ko").write_bytes(read(path.read_bytes()))
        places = {"matrix": matrix.ROOT, "source": SOURCE, "work": self.work, "root": self.root}
        quoted = {name: shlex.quote(str(path)) for name, path in places.items()}
        (folder / "init").write_text(INIT.format(modules=" ".join(MODULES), **quoted))
        (folder / "init").chmod(0o755)
        run("sh", "-c", "find . | cpio -o -H newc >../initrd.cpio", cwd=folder)
        return self.work / "initrd.cpio"

    def wait(self, limit):
        console = b""
        while not (b"@@@ " in console and console.endswith(b"\n")):
            assert select.select([self.process.stdout], [], [], limit)[0], console
            data = self.process.stdout.read(4096)
            assert data, console
            console += data
        return int(console.split(b"@@@ ")[1].split()[0])

    def shell(self, script, check=True, limit=600):
        """Gives all that it prints. What it leaves in the background runs on."""
        self.jobs += 1
        job = self.work / f"job-{self.jobs}"
        job.write_text(script)
        self.process.stdin.write(f"{job}\n".encode())
        status = self.wait(limit)
        output = self.last_output = job.with_suffix(".out").read_text(errors="replace")
        assert status == 0 or not check, output
        return output

    def run(self, *command, **options):
        return self.shell(shlex.join(map(str, command)), **options)

    def sysroot(self):
        """The machine's files, as a user would copy them to another."""
        folder = self.work / "sysroot"
        if not folder.exists():
            for name, real in ("usr", self.root / "usr"), *((p, p) for p in (ROOT, self.work)):
                link = folder / str(name).lstrip("/")
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(real)
            (folder / "lib").symlink_to("usr/lib")
        return folder

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        shutil.rmtree(self.work, ignore_errors=True)
