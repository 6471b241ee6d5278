"""Threads that share one sample: each member runs the same function on the same memory.

A team starts and ends inside one native call. Python raises Ctrl-C only after that call, so no
member is ever left waiting at a barrier, or writing to an array that has been freed.
"""

import os
import platform

TEAM = "ptr %team, i64 %member, i64 %members"
"""The last arguments of every function that a team runs."""

BARRIER = "call void @barrier(ptr %team, i64 %members)"

# A few microseconds. Whoever is later than that may be waiting for this core.
_SPINS = 256

_PAUSES = {
    "x86_64": ("llvm.x86.sse2.pause()", "llvm.x86.sse2.pause()"),
    "aarch64": ("llvm.aarch64.hint(i32)", "llvm.aarch64.hint(i32 1)"),
    "arm64": ("llvm.aarch64.hint(i32)", "llvm.aarch64.hint(i32 1)"),
}


def largest_team() -> int:
    """The cores that this process may use, or 1 where there are no POSIX threads."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return (os.cpu_count() or 1) if os.name == "posix" else 1


def team_text() -> str:
    """Define `@barrier`, and an `@entry` that runs `@samples` on up to `%wanted` threads.

    The team's first cache line counts arrivals at barriers. The second holds how many threads
    could be started, how many have taken a number, and the arguments.
    """
    declared, pause = _PAUSES.get(platform.machine(), ("llvm.donothing()",) * 2)
    given = ["ptr %words", "ptr %tables", "ptr %arena", "i64 %stride", "i64 %batch"]
    stores, loads = list[str](), list[str]()
    for k, (type, name) in enumerate(map(str.split, given)):
        place = f"{name}.at = getelementptr i64, ptr %team, i64 {10 + k}"
        stores += [place, f"store {type} {name}, ptr {name}.at"]
        loads += [place, f"{name} = load {type}, ptr {name}.at"]
    newline = "\n  "
    return f"""
declare void @{declared}
declare i32 @sched_yield()
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(ptr, ptr)

define internal i64 @await(ptr %counter, i64 %least) #0 {{
start:
  br label %look
look:
  %spins = phi i64 [0, %start], [%more, %spin], [%spins, %yield]
  %seen = load atomic i64, ptr %counter acquire, align 8
  %there = icmp uge i64 %seen, %least
  br i1 %there, label %done, label %wait
wait:
  %early = icmp ult i64 %spins, {_SPINS}
  br i1 %early, label %spin, label %yield
spin:
  call void @{pause}
  %more = add i64 %spins, 1
  br label %look
yield:
  call i32 @sched_yield()
  br label %look
done:
  ret i64 %seen
}}

define internal void @barrier(ptr %team, i64 %members) noinline #0 {{
  %before = atomicrmw add ptr %team, i64 1 acq_rel
  %ahead = urem i64 %before, %members
  %passed = sub i64 %before, %ahead
  %all = add i64 %passed, %members
  call i64 @await(ptr %team, i64 %all)
  ret void
}}

define internal ptr @join(ptr %team) #0 {{
  %numbers = getelementptr i64, ptr %team, i64 9
  %before = atomicrmw add ptr %numbers, i64 1 monotonic
  %member = add i64 %before, 1
  call void @work(ptr %team, i64 %member)
  ret ptr null
}}

define internal void @work(ptr %team, i64 %member) noinline #0 {{
  %size = getelementptr i64, ptr %team, i64 8
  %members = call i64 @await(ptr %size, i64 1)
  {newline.join(loads)}
  call void @samples(ptr %words, ptr %tables, ptr %arena, ptr null, i64 %stride, i64 %batch, {TEAM})
  ret void
}}

define void @entry(ptr %words, ptr %tables, ptr %arena, i64 %wanted, i64 %stride, i64 %batch) #0 {{
start:
  %team = alloca [16 x i64], align 64
  %threads = alloca ptr, i64 %wanted
  store [16 x i64] zeroinitializer, ptr %team
  {newline.join(stores)}
  br label %count
count:
  %members = phi i64 [1, %start], [%more, %create]
  %short = icmp ult i64 %members, %wanted
  br i1 %short, label %create, label %work
create:
  %new = getelementptr ptr, ptr %threads, i64 %members
  %error = call i32 @pthread_create(ptr %new, ptr null, ptr @join, ptr %team)
  %more = add i64 %members, 1
  %started = icmp eq i32 %error, 0
  br i1 %started, label %count, label %work
work:
  %size = getelementptr i64, ptr %team, i64 8
  store atomic i64 %members, ptr %size release, align 8
  call void @work(ptr %team, i64 0)
  br label %gather
gather:
  %k = phi i64 [1, %work], [%next, %end]
  %left = icmp ult i64 %k, %members
  br i1 %left, label %end, label %done
end:
  %old = getelementptr ptr, ptr %threads, i64 %k
  %thread = load ptr, ptr %old
  call i32 @pthread_join(ptr %thread, ptr null)
  %next = add i64 %k, 1
  br label %gather
done:
  ret void
}}
"""
