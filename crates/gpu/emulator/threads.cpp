// Runs a launch. Each thread is a fiber, which runs until it waits for others or seems to be spinning.
//
// A warp goes as far as it can before the next one starts, and so does a block. Further blocks become
// resident only while the earlier ones spin. So a kernel that counts on lockstep gives wrong results.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>

#include "device.h"

extern "C" {
emulator::Index threadIdx, blockIdx, blockDim, gridDim;
// Saves the registers that a call must preserve and the stack pointer, and then restores another's.
[[gnu::visibility("hidden")]] void switch_stacks(char** save, char* restore);
}

asm(R"(
    .pushsection .text
    .globl switch_stacks
switch_stacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

namespace emulator {

alignas(128) char emulated_dynamic_shared[MAX_SHARED_BYTES];

namespace {

// A thread pauses after so many polls. After so many turns of every block with no write, none will come.
constexpr u32 POLLS_PER_TURN = 16, MAX_IDLE_TURNS = 10'000;

const std::string ORDER = setting("ORDER", "1");
const bool IS_FORWARD = ORDER == "forward", IS_SHUFFLED = !IS_FORWARD && ORDER != "reverse";
u64 random_state = atoll(ORDER.c_str());

char* host_resume_at;
std::vector<char*> free_stacks;
std::vector<std::unique_ptr<Block>> free_blocks;
u32 idle_turns;
// Makes a thread that is resumed report where it waits.
const char* stuck_in;

u32 random_number() { return (random_state = random_state * 6364136223846793005 + 1442695040888963407) >> 32; }

// The member of a set of lanes or of warps whose turn comes first in the running block.
u32 first_of(u32 set) {
    const u32 turned = std::rotr(set, block->rotation);
    return (block->rotation + (block->is_reversed ? 31 - __builtin_clz(turned) : __builtin_ctz(turned))) % 32;
}

template <typename Visit>
void for_each_in(u32 set, Visit visit) {
    for (; set; set &= set - 1) visit(__builtin_ctz(set));
}

Index index_of(u64 number, Index shape) {
    return {u32(number % shape.x), u32(number / shape.x % shape.y), u32(number / shape.x / shape.y)};
}

Block::Warp& own_warp() { return block->warps[thread->number / WARP]; }
u32 own_lane() { return 1u << thread->number % WARP; }

void make_ready(u32 warp, u32 lanes) {
    block->warps[warp].ready |= lanes;
    block->ready_warps |= (lanes != 0) << warp;
}

// Makes the block's next ready thread the running one, if possible from the same warp. Null if there is none.
[[gnu::always_inline]] inline Thread* advance() {
    if (!block->ready_warps) return thread = nullptr;
    const u32 warp = thread && own_warp().ready ? thread->number / WARP : first_of(block->ready_warps);
    const u32 lane = first_of(block->warps[warp].ready);
    if (!(block->warps[warp].ready &= ~(1u << lane))) block->ready_warps &= ~(1u << warp);
    thread = &block->threads[warp * WARP + lane];
    threadIdx = thread->index;
    return thread;
}

void open_barrier_if_full() {
    auto& barrier = block->barrier;
    if (barrier.arrived == 0 || barrier.arrived < block->live_threads) return;
    barrier = {0, 0, 0, barrier.votes};
    block->synced_at = ++now;
    for (u32 warp = 0; warp * WARP < launch->threads(); ++warp) {
        make_ready(warp, block->warps[warp].at_barrier);
        block->warps[warp].at_barrier = 0;
    }
}

// Gives each lane its result, if all that have not exited have joined the call that `caller` waits in.
void finish_call_if_full(const Thread& caller) {
    Block::Warp& warp = own_warp();
    Thread* const lanes = &block->threads[caller.number / WARP * WARP];
    const u32 members = caller.mask & warp.live;
    if (members & ~warp.in_call) return;
    u64 values[WARP];
    u32 others = 0, ballot = 0;
    for_each_in(members, [&](u32 lane) {
        others += lanes[lane].mask != caller.mask || lanes[lane].call != caller.call;
        values[lane] = lanes[lane].value;
        ballot |= (values[lane] & 1) << lane;
    });
    if (others > 0) return;

    const auto give = [&](auto result) { for_each_in(members, [&](u32 lane) { lanes[lane].value = result(lane); }); };
    switch (caller.call) {
        case WarpCall::Sync:
            ++now;
            for_each_in(members, [&](u32 lane) { lanes[lane].synced_at = now; });
            break;
        case WarpCall::Shuffle:
            give([&](u32 lane) {
                const u32 source = lanes[lane].source;
                return members >> source & 1 ? values[source] : POISON * 0x0101010101010101ULL;
            });
            break;
        case WarpCall::Ballot: give([&](u32) { return ballot; }); break;
        case WarpCall::Match:
            give([&](u32 lane) {
                u32 equal = 0;
                for_each_in(members, [&](u32 other) { equal |= (values[other] == values[lane]) << other; });
                return equal;
            });
            break;
    }
    warp.in_call &= ~members;
    make_ready(caller.number / WARP, members);
}

// Nothing waits for a thread that has exited.
void exit_thread() {
    own_warp().live &= ~own_lane();
    --block->live_threads;
    note_progress();
    open_barrier_if_full();
    for_each_in(own_warp().in_call,
                [](u32 lane) { finish_call_if_full(block->threads[thread->number / WARP * WARP + lane]); });
}

// The bottom of every stack. A thread that has not started takes over the stack of one that exits.
[[noreturn]] void run_threads() {
    char* const stack = thread->stack;
    do {
        thread->stack = stack;
        launch->kernel->run(launch->argument.data());
        exit_thread();
    } while (advance() && !thread->stack);
    free_stacks.push_back(stack);
    char* unused;
    switch_stacks(&unused, thread ? thread->resume_at : host_resume_at);
    __builtin_unreachable();
}

// Gives the running thread a stack on which `switch_stacks` returns to `run_threads`.
void start_thread() {
    if (free_stacks.empty()) {
        // The offset keeps the stacks out of each other's cache sets.
        constexpr u32 PAGE = 4096;
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
        char* const pages = (char*)mmap(nullptr, STACK_BYTES + 3 * PAGE, PROT_READ | PROT_WRITE, flags, -1, 0);
        free_stacks.push_back(pages + random_number() % PAGE / 64 * 64);
    }
    thread->stack = free_stacks.back();
    free_stacks.pop_back();
    // From the top: a null return address, which ends backtraces, then `run_threads`, and six registers.
    void** const top = (void**)(thread->stack + STACK_BYTES);
    top[-1] = nullptr;
    top[-2] = (void*)run_threads;
    thread->resume_at = (char*)(top - 8);
}

[[gnu::cold]] void report_wait() {
    report("deadlock: this thread waits for ever %s", stuck_in);
    switch_stacks(&thread->resume_at, host_resume_at);
}

// Runs the block's other threads until this one is ready again and has its turn.
[[gnu::always_inline]] inline void wait() {
    Thread* const waiter = thread;
    if (advance() == waiter) return;
    if (thread && !thread->stack) start_thread();
    switch_stacks(&waiter->resume_at, thread ? thread->resume_at : host_resume_at);
    if (stuck_in) report_wait();
}

// Shows where the first thread of the block waits in each of the ways to wait.
[[noreturn]] void fail_with_deadlock() {
    for (auto [set, place] : {std::pair(&Block::Warp::in_call, "for the other lanes of its mask"),
                              std::pair(&Block::Warp::at_barrier, "at a barrier"),
                              std::pair(&Block::Warp::paused, "for a write that no resident block makes")}) {
        for (u32 number = 0; number < launch->threads(); ++number) {
            if (!(block->warps[number / WARP].*set >> number % WARP & 1)) continue;
            thread = &block->threads[number];
            stuck_in = place;
            switch_stacks(&host_resume_at, thread->resume_at);
            break;
        }
    }
    abort();
}

// Puts the shared memory of `next` in place, after saving that of the block that ran last.
void switch_to(Block* next) {
    if (next == block) return;
    char* const fixed = launch->kernel->image->shared;
    const u32 fixed_bytes = launch->static_shared_bytes(), dynamic_bytes = launch->shared_bytes;
    if (block) {
        block->saved.assign(fixed, fixed + fixed_bytes);
        block->saved.insert(block->saved.end(), emulated_dynamic_shared, emulated_dynamic_shared + dynamic_bytes);
    }
    block = next;
    blockIdx = block->index;
    if (block->saved.empty()) {
        memset(fixed, POISON, fixed_bytes);
        memset(emulated_dynamic_shared, POISON, dynamic_bytes);
    } else {
        memcpy(fixed, block->saved.data(), fixed_bytes);
        memcpy(emulated_dynamic_shared, block->saved.data() + fixed_bytes, dynamic_bytes);
    }
}

std::unique_ptr<Block> start_block(u64 number) {
    if (free_blocks.empty()) free_blocks.push_back(std::make_unique<Block>());
    std::unique_ptr<Block> fresh = std::move(free_blocks.back());
    free_blocks.pop_back();
    fresh->index = index_of(number, launch->grid);
    fresh->live_threads = launch->threads();
    // This also outdates the accesses that an earlier block has left.
    fresh->synced_at = ++now;
    fresh->rotation = IS_SHUFFLED ? random_number() % WARP : 0;
    fresh->is_reversed = IS_SHUFFLED ? random_number() % 2 : ORDER == "reverse";
    fresh->saved.clear();
    const size_t words = launch->static_shared_bytes() / 4 + launch->shared_bytes / 4 + 2;
    fresh->accesses.resize(std::max(fresh->accesses.size(), 3 * words));
    std::fill(std::begin(fresh->warps), std::end(fresh->warps), Block::Warp{});
    Index index = {};
    for (u32 number = 0; number < launch->threads(); ++number) {
        fresh->threads[number] = {.index = index, .number = number};
        index =
            index.x + 1 < launch->block.x ? Index{index.x + 1, index.y, index.z} : index_of(number + 1, launch->block);
        Block::Warp& warp = fresh->warps[number / WARP];
        warp.paused = warp.live |= 1u << number % WARP;
    }
    return fresh;
}

// Runs the block until all its threads have exited or wait. Returns whether they have exited.
bool take_turn(Block& next) {
    switch_to(&next);
    for (u32 warp = 0; warp * WARP < launch->threads(); ++warp) {
        make_ready(warp, block->warps[warp].paused);
        block->warps[warp].paused = 0;
    }
    if (!advance()) fail_with_deadlock();
    if (!thread->stack) start_thread();
    switch_stacks(&host_resume_at, thread->resume_at);
    if (block->live_threads > 0) return false;
    block = nullptr;
    return true;
}

}  // namespace

void run(const Launch& next) {
    launch = &next;
    gridDim = next.grid;
    blockDim = next.block;
    // The blocks start from the back.
    std::vector<u64> unstarted(next.blocks());
    for (u64 i = 0; i < unstarted.size(); ++i) {
        unstarted[i] = IS_FORWARD ? unstarted.size() - 1 - i : i;
        if (IS_SHUFFLED) std::swap(unstarted[i], unstarted[random_number() % (i + 1)]);
    }
    std::vector<std::unique_ptr<Block>> resident;
    while (!unstarted.empty() || !resident.empty()) {
        if (!unstarted.empty() && resident.size() < next.resident_blocks) {
            resident.push_back(start_block(unstarted.back()));
            unstarted.pop_back();
        }
        for (auto& each : resident) {
            if (take_turn(*each)) free_blocks.push_back(std::move(each));
        }
        std::erase(resident, nullptr);
        if (++idle_turns > MAX_IDLE_TURNS) fail_with_deadlock();
    }
    launch = nullptr;
}

void note_progress() { idle_turns = thread->polls = 0; }

u32 emulated_barrier(u32 line, bool predicate) {
    auto& barrier = block->barrier;
    if (barrier.arrived > 0 && barrier.line != line) FAIL("mismatched barriers: others wait on line %u", barrier.line);
    barrier = {line, barrier.arrived + 1, barrier.votes + predicate, barrier.result};
    own_warp().at_barrier |= own_lane();
    open_barrier_if_full();
    wait();
    return barrier.result;
}

u64 emulated_warp_call(WarpCall call, u32 mask, u64 value, u32 source) {
    if (!(mask & own_lane())) FAIL("the mask %#x leaves out the calling lane", mask);
    thread->call = call;
    thread->mask = mask;
    thread->value = value;
    thread->source = source;
    own_warp().in_call |= own_lane();
    if (!(mask & own_warp().live & ~own_warp().in_call)) finish_call_if_full(*thread);
    wait();
    return thread->value;
}

void emulated_poll() {
    if (++thread->polls % POLLS_PER_TURN > 0) return;
    own_warp().paused |= own_lane();
    wait();
}

}  // namespace emulator
