#!/usr/bin/env python3
"""Runs an OpenCL export from its manifest alone, on the first device, and shares no code with adit.

Usage: opencl_host.py DIR. It exits 1 at the first stage that differs.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

cl = ctypes.CDLL("libOpenCL.so.1")
ALL_DEVICES = c_uint64(0xFFFFFFFF)
READ_WRITE = c_uint64(1)


def call(name, *arguments):
    status = getattr(cl, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def create(name, *arguments):
    function, status = getattr(cl, name), c_int()
    function.restype = c_void_p
    handle = function(*arguments, byref(status))
    assert status.value == 0, f"{name} gave {status.value}"
    return c_void_p(handle)


class Host:
    def __init__(self, folder, form):
        platform, self.device = c_void_p(), c_void_p()
        call("clGetPlatformIDs", 1, byref(platform), None)
        call("clGetDeviceIDs", platform, ALL_DEVICES, 1, byref(self.device), None)
        self.context = create("clCreateContext", None, 1, byref(self.device), None, None)
        self.queue = create("clCreateCommandQueue", self.context, self.device, c_uint64(0))
        self.kernels = {kernel["name"]: self.build(folder, kernel) for kernel in form["kernels"]}
        self.buffers = {
            buffer["name"]: create("clCreateBuffer", self.context, READ_WRITE, c_size_t(buffer["bytes"]), None)
            for buffer in form["buffers"]
        }

    def build(self, folder, kernel):
        source = c_char_p((folder / kernel["file"]).read_bytes())
        program = create("clCreateProgramWithSource", self.context, 1, byref(source), None)
        call("clBuildProgram", program, 1, byref(self.device), b"", None, None)
        return create("clCreateKernel", program, kernel["name"].encode()), kernel["workgroup_size"]

    def transfer(self, name, buffer, offset, data):
        place = (self.buffers[buffer], 1, c_size_t(offset), c_size_t(len(data)))
        call(name, self.queue, *place, (ctypes.c_char * len(data)).from_buffer(data), 0, None, None)
        return data

    def read(self, buffer, offset, length):
        return bytes(self.transfer("clEnqueueReadBuffer", buffer, offset, bytearray(length)))

    def write(self, region):
        image = bytearray()
        for index, record in enumerate(region["records"]):
            image = image.ljust(region["offset"] + index * region["stride"], b"\0") + bytes.fromhex(record)
        self.transfer("clEnqueueWriteBuffer", region["buffer"], 0, image)

    def launch(self, launch):
        kernel, size = self.kernels[launch["kernel"]]
        values = [self.buffers[name] for name in launch["buffers"]] + [c_uint32(word) for word in launch["arguments"]]
        for index, value in enumerate(values):
            call("clSetKernelArg", kernel, index, c_size_t(ctypes.sizeof(value)), byref(value))
        sizes = byref(c_size_t(size * launch["workgroups"])), byref(c_size_t(size))
        call("clEnqueueNDRangeKernel", self.queue, kernel, 1, None, *sizes, 0, None, None)

    def agrees(self, region):
        expected = [bytes.fromhex(record) for record in region["records"]]
        starts = range(region["offset"], sys.maxsize, region["stride"])
        actual = [self.read(region["buffer"], start, len(record)) for start, record in zip(starts, expected)]
        return normalised(region, actual) == normalised(region, expected)


def normalised(region, records):
    records = [[record[at : at + 4] for at in range(0, len(record), 4)] for record in records]
    if "swappable_words" in region:
        first, second = region["swappable_words"]
        for words in records:
            words[first], words[second] = sorted([words[first], words[second]])
    return sorted(records) if region.get("any_order") else records


def main():
    folder = Path(sys.argv[1])
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format"], manifest["language"], manifest["byte_order"]) == (1, "opencl", f"{sys.byteorder}-endian")
    for form in manifest["forms"]:
        if form["dialect"] in ("amd", "ptx"):
            continue
        host, name, result = Host(folder, form), f"{form['algorithm']} {form['form']}", form["result"]
        for number, case in enumerate(form["cases"]):
            for stage in case["stages"]:
                for region in stage["inputs"]:
                    host.write(region)
                for launch in stage["launches"]:
                    host.launch(launch)
                if not all(host.agrees(region) for region in stage["expected"]):
                    sys.exit(f"{name}: {stage['name']} differs")
                print(f"{name}: {stage['name']} agrees")
            if number == 0:
                fourth = host.read(result["buffer"], result["offset"] + 3 * result["stride"], result["bytes"])
                print(f"{name}: the result of thread 3 is {fourth.hex()}")


main()
