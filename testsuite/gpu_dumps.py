"""Write GPU dumps by NVIDIA's own header, around real cubins."""

import re
import struct
from dataclasses import dataclass, field

import matrix

INCLUDE = matrix.ROOT / "cuda-gdb-13.2/targets/x86_64-linux/include"
RELEASES = [346, 400, 525, 555, 565, 570, 575, 580, 590]
SECTION, SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
CODE_BASE, ILLEGAL_ADDRESS = 0x7F1200000000, 14


class Cubin:
    """A module with its code given addresses, as the driver leaves it."""

    def __init__(self, path, applies_relocations=True):
        self.path, self.image = path, bytearray(path.read_bytes())
        (table,), (count, names) = self.unpack("<Q", 0x28), self.unpack("<HH", 0x3C)
        sections = [list(SECTION.unpack_from(self.image, table + 64 * i)) for i in range(count)]
        self.sections = {}
        for i, section in enumerate(sections):
            if section[2] & 4:
                section[3] = CODE_BASE + (i << 16)
                SECTION.pack_into(self.image, table + 64 * i, *section)
                self.sections[self.string(sections[names], section[0])] = section[3]
        symbols = next(section for section in sections if section[1] == 2)
        values, self.functions = [], {}
        for at in range(symbols[4], symbols[4] + symbols[5], SYMBOL.size):
            name, info, other, home, value, size = SYMBOL.unpack_from(self.image, at)
            values.append(value + (sections[home][3] if home < count else 0))
            SYMBOL.pack_into(self.image, at, name, info, other, home, values[-1], size)
            if info & 15 == 2:
                self.functions[self.string(sections[symbols[6]], name)] = values[-1]
        for _, kind, _, _, start, size, _, patched, _, step in sections:
            is_debug = kind in (4, 9) and "debug" in self.string(
                sections[names], sections[patched][0]
            )
            for at in range(start, start + size, step) if is_debug and applies_relocations else []:
                offset, _, symbol = self.unpack("<QII", at)
                place = sections[patched][4] + offset
                if values[symbol]:
                    (addend,) = self.unpack("<Q", at + 16 if kind == 4 else place)
                    struct.pack_into("<Q", self.image, place, values[symbol] + addend)

    def unpack(self, form, at):
        return struct.unpack_from(form, self.image, at)

    def string(self, section, offset):
        return self.image[section[4] + offset :].split(b"\0", 1)[0].decode()


@dataclass
class Warp:
    pc: int
    block: tuple = (0, 0, 0)
    first_thread: int = 0
    faulting_lane: int = None
    error_pc: int = None
    callers: list = field(default_factory=list)
    lanes: int = 32
    exception: int = ILLEGAL_ADDRESS
    all_fault: bool = False  # each lane's row has the exception, as the hardware blames the warp
    diverged: int = 0  # a mask of the lanes that are not active
    is_broken: bool = False
    barrier: int = 0
    driver_depth: int = 0  # of its innermost frames
    sm: int = None  # by default, it has one to itself
    number: int = 0  # in its SM


class Writer:
    def __init__(self, release):
        self.header, self.release = (INCLUDE / "cudacoredump.h").read_text(), release
        self.sections, self.strings, self.layouts = [("", 0, b"", 0, 0, 0)], b"\0", {}
        self.types = dict(re.findall(r"CUDBG_SHT_(\w+) *= SHT_LOUSER \+ (\d+)", self.header))
        self.names = dict(re.findall(r'CUDBG_SHNAME_(\w+) +"(.*)"', self.header))

    def text(self, text):
        self.strings += text.encode() + b"\0"
        return len(self.strings) - len(text) - 1

    def row(self, name, **values):
        if name not in self.layouts:
            body = self.header.split(f"}} Cudbg{name}TableEntry;")[0].rsplit("typedef struct", 1)[1]
            parts = re.split(r"Since CUDA Driver r(\d+) =", body)
            kept = [parts[0]] + [
                part
                for since, part in zip(parts[1::2], parts[2::2], strict=True)
                if int(since) <= self.release
            ]
            self.layouts[name] = re.findall(r"^ *uint(\d+)_t (\w+);", "".join(kept), re.M)
        return b"".join(
            values.get(key, 0).to_bytes(int(bits) // 8, "little")
            for bits, key in self.layouts[name]
        )

    def add(self, kind, name, suffix, rows, parent=0, parent_row=0):
        kind, size = 0x80000000 + int(self.types[kind]), len(rows[0]) if rows else 0
        self.sections.append(
            (self.names[name] + suffix, kind, b"".join(rows), parent, parent_row, size)
        )
        return len(self.sections) - 1

    def save(self, path, hole, extended):
        self.sections.append((".strtab", 3, self.strings, 0, 0, 0))
        names = "\0".join([*(section[0] for section in self.sections), ".shstrtab\0"]).encode()
        self.sections.append((".shstrtab", 3, names, 0, 0, 0))
        count, headers, name_at = len(self.sections), [], 0
        extended = extended or count >= 0xFF00
        with open(path, "wb") as file:
            file.seek(64)
            for name, kind, data, parent, row, size in self.sections:
                length = hole if name.startswith(".cudbg.global") else len(data)
                headers.append(
                    SECTION.pack(name_at, kind, 0, 0, file.tell(), length, parent, row, 1, size)
                )
                file.write(data)
                file.seek(length - len(data) + -length % 8, 1)
                name_at += len(name) + 1
            headers[0] = SECTION.pack(
                0, 0, 0, 0, 0, count * extended, (count - 1) * extended, 0, 0, 0
            )
            table = file.tell()
            file.write(b"".join(headers))
            file.seek(0)
            numbers = (0, 0xFFFF) if extended else (count, count - 1)
            fields = (4, 190, 1, 0, 0, table, 0, 64, 0, 0, 64, *numbers)
            file.write(
                b"\x7fELF\2\1\1\x33\7".ljust(16, b"\0") + struct.pack("<HHIQQQIHHHHHH", *fields)
            )


def add_warp(out, warp, table, row, suffix):
    def lane(n):
        return out.row(
            "Thread",
            ln=n,
            threadIdxX=warp.first_thread + n,
            exception=warp.exception * (warp.all_fault or n == warp.faulting_lane),
            virtualPC=warp.pc,
            physPC=warp.pc & 0xFFFF,
            callDepth=len(warp.callers),
            syscallCallDepth=warp.driver_depth,
        )

    lanes = out.add("LN_TABLE", "LNTABLE", suffix, [lane(n) for n in range(warp.lanes)], table, row)
    callers = [
        out.row("Backtrace", returnAddress=pc & 0xFFFF, virtualReturnAddress=pc, level=level)
        for level, pc in enumerate(warp.callers)
    ]
    for n in range(warp.lanes):
        out.add("DEV_REGS", "REGS", f"{suffix}.ln{n}", [bytes(4)] * 32, lanes, n)
        out.add("DEV_PRED", "PRED", f"{suffix}.ln{n}", [bytes(4)] * 8, lanes, n)
        if callers:
            out.add("BT", "BT", f"{suffix}.ln{n}", callers, lanes, n)


def add_sms(out, devices, warps, count, exited_at):
    residents = [[] for _ in range(count)]
    for n, warp in enumerate(warps):
        residents[n if warp.sm is None else warp.sm].append(warp)

    def sm(n):
        faults = [(w.exception, w.error_pc) for w in residents[n] if w.error_pc is not None]
        faults += [(ILLEGAL_ADDRESS, exited_at)] if exited_at and n == count - 1 else []
        exception, pc = faults[0] if faults else (0, 0)
        return out.row("Sm", smId=n, exception=exception, errorPCValid=bool(faults), errorPC=pc)

    sms = out.add("SM_TABLE", "SMTABLE", ".dev0", [sm(n) for n in range(count)], devices)
    for n in filter(residents.__getitem__, range(count)):
        axes = ["blockIdxX", "blockIdxY", "blockIdxZ"]
        rows = [
            out.row("CTA", gridId64=1, **dict(zip(axes, warp.block, strict=True)))
            for warp in residents[n]
        ]
        blocks = out.add("CTA_TABLE", "CTATABLE", f".dev0.sm{n}", rows, sms, n)
        for block, warp in enumerate(residents[n]):
            valid, suffix = (1 << warp.lanes) - 1, f".dev0.sm{n}.cta{block}"
            row = out.row(
                "Warp",
                warpId=warp.number,
                errorPC=warp.error_pc or 0,
                errorPCValid=warp.error_pc is not None,
                validLanesMask=valid,
                activeLanesMask=valid & ~warp.diverged,
                isWarpBroken=warp.is_broken,
                barrierScope=warp.barrier,
                numRegs=32,
            )
            table = out.add("WP_TABLE", "WPTABLE", suffix, [row], blocks, block)
            add_warp(out, warp, table, 0, f"{suffix}.wp0")


def write(
    path, cubin, kernel, warps, release=590, host_tid=0, exited_at=0, hole=0, extended=False, **grid
):
    """Each warp gets a block of its own. The last SM is idle, or has lost its warp.

    `host_tid` owns the context, and `grid` has more fields for the grid's row.
    """
    out = Writer(release)
    if hole:
        out.add("GLOBAL_MEM", "GLOBAL", ".0", [])
    about = {
        "devName": out.text("Test GPU"),
        "devType": out.text("GH100"),
        "smType": out.text("sm_90"),
    }
    sizes = {
        "numSMs": len(warps) + 1,
        "numWarpsPerSM": 64,
        "numLanesPerWarp": 32,
        "numRegsPerLane": 255,
    }
    device = out.row(
        "Device", numPredicatesPrLane=8, smMajor=9, instructionSize=16, **about, **sizes
    )
    devices = out.add("DEV_TABLE", "DEVTABLE", "", [device])
    contexts = out.add(
        "CTX_TABLE",
        "CTXTABLE",
        ".dev0",
        [out.row("Context", contextId=0x77, tid=host_tid)],
        devices,
    )
    modules = out.add(
        "MOD_TABLE", "MODTABLE", ".dev0.ctx0", [out.row("Module", moduleHandle=0x88)], contexts
    )
    out.add("RELF_IMG", "RELFIMG", ".dev0.ctx0", [bytes(cubin.image)], modules)
    shape = {
        f"{what}Dim{axis}": 1024 if axis == "X" else 1
        for what in ("grid", "block")
        for axis in "XYZ"
    }
    ids = {"gridId64": 1, "contextId": 0x77, "moduleHandle": 0x88, "function": 0x99}
    launch = out.row(
        "Grid",
        functionEntry=kernel,
        kernelType=2,
        gridStatus=2,
        numRegs=32,
        **grid,
        **ids,
        **shape,
    )
    out.add("GRID_TABLE", "GRIDTABLE", ".dev0", [launch], devices)
    add_sms(out, devices, warps, len(warps) + 1, exited_at)
    out.save(path, hole, extended)
    return path
