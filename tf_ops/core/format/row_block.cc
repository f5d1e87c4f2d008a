#include "tf_ops/core/format/row_block.h"

#include <algorithm>

#include "tf_ops/core/format/assemble.h"

namespace parcel {

using namespace encoding;

namespace {

// In a row, cells come in this order of kinds, so that the loop that writes it need not ask each for its kind.
enum CellKind { kScalar, kNumbers, kStrings, kCellKinds };

CellKind KindOfCell(const Field& field) {
  return field.element == Element::kObject              ? kStrings
         : field.rank() == 1 && field.element_size <= 8 ? kScalar
                                                        : kNumbers;
}

// A copy of a fixed size takes no call and no branch. What comes next overwrites its excess.
char* CopyLoosely(char* to, const char* from, int64_t size) {
  constexpr int64_t kShort = 96;
  static_assert(kShort <= kReadPadding);
  size <= kShort ? std::memcpy(to, from, kShort) : std::memcpy(to, from, size);
  return to + size;
}

// Writes the cells of one column.
struct CellWriter {
  PackedInts ints;
  const int64_t* splits;  // Null for a dense field, whose rows have a length of 1.
  const Strings* strings;
  int64_t per_length;
  int head_size;
  size_t index;

  int64_t First(int64_t row) const { return (splits ? splits[row] : row) * per_length; }
  int64_t Length(int64_t row) const { return splits ? splits[row + 1] - splits[row] : 1; }

  char* AddScalar(int64_t row, char* to) const {
    Store<uint64_t>(to, Load<uint64_t>(ints.address(row)) >> (row * ints.bits & 7));
    return to + head_size;
  }

  char* AddHead(int64_t row, char* to) const {
    Store<uint64_t>(to, 8 * Length(row) + (First(row) * ints.bits & 7));
    return to + head_size;
  }

  char* AddNumbers(int64_t row, char* to) const {
    const int64_t begin = First(row) * ints.bits >> 3, end = (First(row + 1) * ints.bits + 7) >> 3;
    return CopyLoosely(to, ints.data + begin, end - begin);
  }

  char* AddStrings(int64_t row, char* to) const {
    const int64_t first = First(row), end = First(row + 1);
    for (int64_t i = first; i < end; ++i) to = Store(to, strings->lengths[i]);
    return CopyLoosely(to, strings->text + strings->starts[first], strings->starts[end] - strings->starts[first]);
  }
};

// It goes through the rows twice: for their heads, which give the sizes of the batch, and for the rest. Each time it
// takes a tile of rows through all fields, while the next tile is on its way from memory.
class CellGatherer {
 public:
  CellGatherer(const std::vector<Field>& fields, const std::vector<BlockRow>& rows, Sink& sink)
      : rows_(rows), count_(rows.size()), sink_(sink), cursors_(count_) {
    for (const CellKind kind : {kScalar, kNumbers, kStrings}) {
      for (size_t i = 0; i < fields.size(); ++i) {
        if (KindOfCell(fields[i]) == kind) (kind == kScalar ? scalars_ : arrays_).push_back({&fields[i], i});
      }
    }
    for (int64_t i = 0; i < count_; ++i) {
      if (const int64_t later = i + 2 * kTileRows; later < count_) {
        __builtin_prefetch(rows[later].block->start_of(rows[later].row));
      }
      const auto [block, row] = rows[i];
      cursors_[i] = {block->row(row), block->row(row) + block->heads_size(), block->row(row + 1), block->cells()};
    }
  }

  void Gather() {
    for (Output& output : scalars_) Allocate(output);
    for (Output& output : arrays_) output.splits.resize(count_ + 1);
    ReadHeads();
    for (Output& output : arrays_) Allocate(output);
    if (!arrays_.empty()) ReadBodies();
  }

 private:
  // So many rows stay in the first cache, and their pages in the first table of pages.
  static constexpr int64_t kTileRows = 16;

  struct Cursor {
    const char* head;
    const char* body;
    const char* end;
    const RowBlock::Cells* cells;
  };

  struct Output {
    const Field* field;
    size_t index;
    std::vector<int64_t> splits = {};
    char* next = nullptr;
    int64_t left = 0;  // The numbers that `next` has room for.
  };

  // The processor follows a longer stretch by itself.
  static void FetchAll(const char* begin, const char* end) {
    end = std::min(end, begin + 2048);
    for (; begin < end; begin += 64) __builtin_prefetch(begin);
    __builtin_prefetch(end);
  }

  void Allocate(Output& output) {
    const Field& field = *output.field;
    At(field.path, [&] {
      BatchDims dims(field, count_);
      for (int64_t i = 0; field.rank() > field.ragged_rank + 1 && i < count_; ++i) {
        const Dims& inner = rows_[i].block->inner_dims(output.index);
        for (size_t axis = 0; axis < inner.size(); ++axis) dims.Add(field.ragged_rank + 1 + axis, inner[axis]);
      }
      const int64_t total = output.splits.empty() ? count_ : output.splits.back();
      FieldBuilder builder(field, dims.Finish(), Dims(field.ragged_rank, total), sink_);
      if (field.ragged_rank == 1) builder.AddSplits(0, reinterpret_cast<const char*>(output.splits.data()), count_, 8);
      output.next = builder.TakeElements(0);
      output.left = total * cursors_[0].cells[output.index].per_length;
    });
  }

  void ReadHeads() {
    for (int64_t i = 0; i < std::min(kTileRows, count_); ++i) FetchAll(cursors_[i].head, cursors_[i].body);
    for (int64_t first = 0; first < count_; first += kTileRows) {
      const int64_t last = std::min(first + kTileRows, count_);
      for (int64_t i = last; i < std::min(last + kTileRows, count_); ++i) FetchAll(cursors_[i].head, cursors_[i].body);
      Cursor* const begin = cursors_.data() + first;
      Cursor* const end = cursors_.data() + last;
      for (Output& output : scalars_) ReadScalars(output, begin, end);
      for (Output& output : arrays_) At(output.field->path, [&] { ReadLengths(output, begin, end); });
    }
  }

  void ReadBodies() {
    int64_t fetched = 0;
    const int64_t step = kTileRows / arrays_.size() + 1;
    for (int64_t first = 0; first < count_; first += kTileRows) {
      const int64_t last = std::min(first + kTileRows, count_);
      Cursor* const begin = cursors_.data() + first;
      Cursor* const end = cursors_.data() + last;
      for (Output& output : arrays_) {
        // A few at a time, so that the processor has work while it waits for them.
        const int64_t stop = std::min({std::max(fetched, last) + step, last + kTileRows, count_});
        for (; fetched < stop; ++fetched) FetchAll(cursors_[fetched].head, cursors_[fetched].end);
        output.field->object ? ReadStrings(output, begin, end) : ReadNumbers(output, begin, end);
      }
    }
  }

  static void ReadScalars(Output& output, const Cursor* row, const Cursor* end) {
    WithInteger(output.field->element_size, [&, index = output.index](auto zero) {
      char* next = output.next;
      for (; row < end; ++row) {
        const RowBlock::Cells& cells = row->cells[index];
        next = Store<decltype(zero)>(next, cells.base + cells.Head(row->head));
      }
      output.next = next;
    });
  }

  void ReadLengths(Output& output, const Cursor* row, const Cursor* end) const {
    const size_t index = output.index;
    int64_t* split = output.splits.data() + (row - cursors_.data());
    for (int64_t total = *split; row < end; ++row)
      *++split = total = Sum(total, row->cells[index].Head(row->head) >> 3);
  }

  static void ReadNumbers(Output& output, Cursor* row, const Cursor* end) {
    PackedSpan spans[kTileRows];
    PackedSpan* span = spans;
    int64_t total = 0;
    for (const size_t index = output.index; row < end; ++row) {
      const RowBlock::Cells& cells = row->cells[index];
      const uint64_t head = cells.Head(row->head);
      const int64_t count = (head >> 3) * cells.per_length;
      const int phase = head & 7;
      *span = {row->body, cells.base, count, cells.bits, phase};
      span += count > 0;  // Without a branch, since empty lists come at random.
      row->body += (phase + count * cells.bits + 7) >> 3;
      total += count;
    }
    const int size = NumberSize(*output.field);
    Unpack(spans, span - spans, total, size, output.next, output.left);
    output.next += total * size;
    output.left -= total;
  }

  static void ReadStrings(Output& output, Cursor* row, const Cursor* end) {
    for (; row < end; ++row) {
      const RowBlock::Cells& cells = row->cells[output.index];
      const int64_t count = (cells.Head(row->head) >> 3) * cells.per_length;
      row->body = output.field->object->assign(output.next, count, row->body, row->body + 4 * count);
      output.next += count * output.field->element_size;
    }
  }

  const std::vector<BlockRow>& rows_;
  const int64_t count_;
  Sink& sink_;
  std::vector<Cursor> cursors_;
  std::vector<Output> scalars_;
  std::vector<Output> arrays_;
};

}  // namespace

bool RowBlock::CanHold(const std::vector<Field>& fields) {
  return std::all_of(fields.begin(), fields.end(),
                     [](const Field& field) { return field.kind == Kind::kTensor && field.ragged_rank <= 1; });
}

RowBlock::RowBlock(const std::vector<Field>& fields, const Column* columns, int64_t rows, Arena& arena) {
  std::vector<CellWriter> writers[kCellKinds];
  int64_t room = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Column& column = columns[i];
    const PackedInts& ints = column.numbers.ints;
    const CellKind kind = KindOfCell(fields[i]);
    const int64_t* const splits = column.splits.empty() ? nullptr : column.splits[0].data();
    const int64_t length = splits ? splits[rows] : rows;
    // Only lists of items without elements can be so long.
    if (length >> 61) At(fields[i].path, [&] { Malformed("lists of ", length, " items are too long to shuffle"); });
    const int64_t per_length = column.inner_count * (kind == kStrings ? 1 : NumbersPerElement(fields[i]));
    const int head_bits = kind == kScalar ? ints.bits : 64 - __builtin_clzll(8 * static_cast<uint64_t>(length) + 7);
    const int head_size = (head_bits + 7) / 8;
    cells_.push_back({ints.base, LowBits(head_bits), per_length, 0, ints.bits});
    inner_dims_.push_back(column.inner_dims);
    writers[kind].push_back({ints, splits, &column.strings, per_length, head_size, i});
    room += rows * head_size;
    // A row may start and end within a byte.
    if (kind == kNumbers) room += length * per_length * ints.bits / 8 + (ints.bits % 8 == 0 ? 0 : 2 * rows);
    if (kind == kStrings) room += 4 * length * per_length + column.strings.starts.back();
  }
  for (const std::vector<CellWriter>& of_kind : writers) {
    for (const CellWriter& writer : of_kind) {
      cells_[writer.index].head_at = heads_size_;
      heads_size_ += writer.head_size;
    }
  }
  size_ = room + 8 * rows + fields.size() * (sizeof(Cells) + sizeof(Dims));
  room += 8 * (rows + 1);
  bytes_ = arena.Allocate(room);

  // The arena's memory is not in the cache.
  constexpr int64_t kBytesAhead = 4096;
  int64_t fetched = 0;
  char* const bytes = bytes_.get();
  char* to = bytes + 8 * (rows + 1);
  for (int64_t row = 0; row < rows; ++row) {
    Store<int64_t>(bytes + 8 * row, to - bytes);
    for (; fetched < std::min(to - bytes + kBytesAhead, room); fetched += 64) __builtin_prefetch(bytes + fetched, 1);
    for (const CellWriter& writer : writers[kScalar]) to = writer.AddScalar(row, to);
    for (const CellWriter& writer : writers[kNumbers]) to = writer.AddHead(row, to);
    for (const CellWriter& writer : writers[kStrings]) to = writer.AddHead(row, to);
    for (const CellWriter& writer : writers[kNumbers]) to = writer.AddNumbers(row, to);
    for (const CellWriter& writer : writers[kStrings]) to = writer.AddStrings(row, to);
  }
  Store<int64_t>(bytes + 8 * rows, to - bytes);
}

void GatherBlockRows(const std::vector<Field>& fields, const std::vector<BlockRow>& rows, Sink& sink) {
  CellGatherer(fields, rows, sink).Gather();
}

}  // namespace parcel
