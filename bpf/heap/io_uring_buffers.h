// Finds the buffers of io_uring requests. A request runs at any later time, in any thread or by
// DMA, so each sample of a thread that uses a ring reports the ring's latest submissions. Their
// entries stay in the queue until they are overwritten, and name registered buffers by address too.
#pragma once

#include "bpf/heap/buffer_arrays.h"
#include "bpf/heap/io_types.h"

#define MAX_SCANNED_SUBMISSIONS 32
#define MAX_SCANNED_DESCRIPTORS 256
#define RING_FILE_NAME_PREFIX 0x6e6972755f6f695bULL  // "[io_urin"
#define RING_FLAG_SQE128 (1 << 10)
#define ANONYMOUS_INODE_MAGIC 0x09041934

// Debian's headers lack the later ones.
enum ring_opcode {
  RING_READV = 1,
  RING_WRITEV = 2,
  RING_READ_FIXED = 4,
  RING_WRITE_FIXED = 5,
  RING_SENDMSG = 9,
  RING_RECVMSG = 10,
  RING_READ = 22,
  RING_WRITE = 23,
  RING_URING_CMD = 46,
  RING_SENDMSG_ZC = 48,
  RING_RECV_ZC = 58,
  RING_READV_FIXED = 60,
  RING_WRITEV_FIXED = 61,
  RING_NOP128 = 63,
};

// The start of struct io_uring_sqe.
struct submission {
  u8 opcode;
  u8 unused[7];
  u64 second_address;
  u64 address;
  u32 length;
};

SUBPROGRAM int add_request_buffers(struct access_record* record, u64 opcode, u64 address,
                                   u64 length) {
  if (!record) return 0;
  if (opcode == RING_READV || opcode == RING_WRITEV || opcode == RING_READV_FIXED ||
      opcode == RING_WRITEV_FIXED)
    return push_array(record, ELEMENT_IOVEC, address, length, LINE_IS_ASYNCHRONOUS);
  if (opcode == RING_SENDMSG || opcode == RING_RECVMSG || opcode == RING_SENDMSG_ZC)
    return push_array(record, ELEMENT_MMSGHDR, address, 1, LINE_IS_ASYNCHRONOUS);
  if (opcode == RING_URING_CMD || opcode == RING_RECV_ZC || opcode > RING_NOP128)
    record->header.flags |= ACCESSES_UNKNOWN_BUFFERS;
  return add_pointer(record, address, LINE_IS_ASYNCHRONOUS);
}

// What add_submission() needs of a ring. The addresses are the kernel's.
struct submission_queue {
  u64 entries;
  u64 indexes;  // Zero if the ring has no index array.
  u32 entry_bytes;
  u32 mask;
};

SUBPROGRAM int add_submission(struct access_record* record, const struct submission_queue* queue,
                              u32 position) {
  if (!record || !queue) return 0;
  u32 index = position & queue->mask;
  if (queue->indexes) bpf_probe_read_kernel(&index, sizeof index, (u32*)queue->indexes + index);
  struct submission submission;
  if (bpf_probe_read_kernel(&submission, sizeof submission,
                            (void*)(queue->entries + (index & queue->mask) * queue->entry_bytes)))
    return 0;
  add_pointer(record, submission.second_address, LINE_IS_ASYNCHRONOUS);
  return add_request_buffers(record, submission.opcode, submission.address, submission.length);
}

SUBPROGRAM int add_ring_buffers(struct access_record* record, u64 ring_address) {
  struct io_ring_ctx___io* ring = (struct io_ring_ctx___io*)ring_address;
  if (!record || !ring || !bpf_core_field_exists(ring->sq_sqes)) return 0;
  // The kernel chooses among provided buffers, so no submission names them.
  if ((bpf_core_field_exists(ring->io_bl_xa) && BPF_CORE_READ(ring, io_bl_xa.xa_head)) ||
      (bpf_core_field_exists(ring->io_bl) && BPF_CORE_READ(ring, io_bl)))
    record->header.flags |= ACCESSES_UNKNOWN_BUFFERS;
  const struct submission_queue queue = {(u64)BPF_CORE_READ(ring, sq_sqes),
                                         (u64)BPF_CORE_READ(ring, sq_array),
                                         BPF_CORE_READ(ring, flags) & RING_FLAG_SQE128 ? 128 : 64,
                                         BPF_CORE_READ(ring, sq_entries) - 1};
  // The head stays zero in a ring that starts each batch at its first entry.
  u32 head = BPF_CORE_READ(ring, cached_sq_head);
  if (head < MAX_SCANNED_SUBMISSIONS) head = MAX_SCANNED_SUBMISSIONS;
  NO_UNROLL
  for (u64 age = 0; age < MAX_SCANNED_SUBMISSIONS && age <= opaque(queue.mask); age++)
    add_submission(record, &queue, head - 1 - age);
  return 0;
}

// Returns whether `fd` is a ring whose submissions the current thread polls.
SUBPROGRAM int add_polled_ring_buffers(struct access_record* record, u32 fd) {
  struct file___io* file = find_open_file(fd);
  if (!record || !file) return false;
  u64 name = 0;
  bpf_probe_read_kernel(&name, sizeof name, BPF_CORE_READ(file, f_path.dentry, d_name.name));
  if (name != RING_FILE_NAME_PREFIX) return false;
  // A regular file can have this name too.
  if (BPF_CORE_READ(file, f_path.dentry, d_sb, s_magic) != ANONYMOUS_INODE_MAGIC) return false;
  struct io_ring_ctx___io* ring = BPF_CORE_READ(file, private_data);
  if (!bpf_core_field_exists(ring->sq_data) ||
      BPF_CORE_READ(ring, sq_data, thread) != get_io_task())
    return false;
  add_ring_buffers(record, (u64)ring);
  return true;
}

// A long request outlasts its entry in the queue, so the request itself is read too.
INLINE void add_worker_buffers(struct access_record* record, struct io_worker___io* worker) {
  void* work = BPF_CORE_READ(worker, cur_work);
  if (!work) return;
  struct io_kiocb___io* request = work - bpf_core_field_offset(struct io_kiocb___io, work);
  const u8 opcode = BPF_CORE_READ(request, opcode);
  if (opcode == RING_READ || opcode == RING_WRITE || opcode == RING_READ_FIXED ||
      opcode == RING_WRITE_FIXED || opcode == RING_READV || opcode == RING_WRITEV) {
    struct io_rw___io* transfer = (struct io_rw___io*)request;
    add_request_buffers(record, opcode, BPF_CORE_READ(transfer, addr),
                        BPF_CORE_READ(transfer, len));
  }
  add_ring_buffers(record, (u64)BPF_CORE_READ(request, ctx));
}

SUBPROGRAM int add_io_uring_buffers(struct access_record* record, u64 is_io_thread) {
  struct task_struct___io* task = get_io_task();
  if (!record || !bpf_core_field_exists(task->io_uring)) return 0;
  if (!is_io_thread) {
    struct io_uring_task___io* state = BPF_CORE_READ(task, io_uring);
    return state ? add_ring_buffers(record, (u64)BPF_CORE_READ(state, last)) : 0;
  }
  struct io_worker___io* worker = BPF_CORE_READ(task, worker_private);
  if (worker) {
    add_worker_buffers(record, worker);
    return 0;
  }
  // A polling thread has no pointer to its rings. A worker that exits has no io_uring_task.
  if (!BPF_CORE_READ(task, io_uring)) return 0;
  u64 ring_count = 0;
  NO_UNROLL
  for (u32 fd = 0; fd < MAX_SCANNED_DESCRIPTORS; fd++)
    ring_count += opaque(add_polled_ring_buffers(record, fd));
  if (ring_count == 0) record->header.flags |= ACCESSES_ANY_OBJECT;
  return 0;
}
