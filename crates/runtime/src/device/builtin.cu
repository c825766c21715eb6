// The kernels of Offhand's transfer engine. builtin.rs launches them, and mirrors these structs.

typedef unsigned long long Address;

struct alignas(16) Sixteen {
    unsigned long long low, high;
};

// Dimensions go fastest first. The first is along a row, in units; unused ones have a count of 1.
struct Strided {
    Address source, destination;
    Address source_pitch[5], destination_pitch[5];
    unsigned count[5];
    unsigned unit_bytes;
    unsigned units;
    unsigned padding;
};

struct Piece {
    Address source, destination, bytes;
};

static __device__ inline void move_unit(Address source, Address destination, unsigned bytes) {
    switch (bytes) {
    case 16: *(Sixteen*)destination = *(const Sixteen*)source; break;
    case 8: *(unsigned long long*)destination = *(const unsigned long long*)source; break;
    case 4: *(unsigned*)destination = *(const unsigned*)source; break;
    case 2: *(unsigned short*)destination = *(const unsigned short*)source; break;
    default: *(unsigned char*)destination = *(const unsigned char*)source;
    }
}

// Neighbouring threads move neighbouring units. There are at most 2^30, so the divisions are 32-bit.
extern "C" __global__ void offhand_copy_strided(Strided copy) {
    unsigned step = gridDim.x * blockDim.x;
    for (unsigned unit = blockIdx.x * blockDim.x + threadIdx.x; unit < copy.units; unit += step) {
        Address source = copy.source, destination = copy.destination;
        unsigned rest = unit;
#pragma unroll 5
        for (int axis = 0; axis < 5; axis++) {
            if (rest == 0) break;
            unsigned index = rest % copy.count[axis];
            rest /= copy.count[axis];
            source += index * copy.source_pitch[axis];
            destination += index * copy.destination_pitch[axis];
        }
        move_unit(source, destination, copy.unit_bytes);
    }
}

// A block moves one piece, in the widest unit that its addresses and its size allow.
extern "C" __global__ void offhand_copy_pieces(const Piece* pieces) {
    Piece piece = pieces[blockIdx.x];
    unsigned bits = (unsigned)(piece.source | piece.destination | piece.bytes) | 16;
    unsigned unit_bytes = bits & (0u - bits);
    unsigned bytes = (unsigned)piece.bytes;
    for (unsigned at = threadIdx.x * unit_bytes; at < bytes; at += blockDim.x * unit_bytes) {
        move_unit(piece.source + at, piece.destination + at, unit_bytes);
    }
}
