#include "tf_ops/tf/sources/arrow_rows.h"

#include <algorithm>
#include <limits>
#include <string_view>

#include "tf_ops/tf/sources/string_tensors.h"

namespace parcel::files {
namespace {

using tensorflow::tstring;

// Some items of a column, at any level of its lists.
struct ItemRun {
  const ArrowColumn* column;
  int64_t begin;
  int64_t end;
};

template <typename T>
const T* BufferOf(const ArrowArray& array, int index) {
  return static_cast<const T*>(array.buffers[index]);
}

// The letter by which Arrow's C interface names the type of a field's numbers or bools.
char FormatOf(const Field& field) {
  if (field.element == Element::kBool) return 'b';
  const int size = __builtin_ctz(field.element_size);
  return (field.element == Element::kSigned ? "csil" : field.element == Element::kUnsigned ? "CSIL" : " efg")[size & 3];
}

template <typename Offset>
bool AreShort(const char* offsets, int64_t count) {
  bool any_long = false;
  for (int64_t i = 0; i < count; ++i, offsets += sizeof(Offset)) {
    any_long |= Load<Offset>(offsets + sizeof(Offset)) - Load<Offset>(offsets) > static_cast<Offset>(kShortString);
  }
  return !any_long;
}

// Only those from `begin` to `end` will be read.
ArrowValues ValuesOf(const Field& field, const ArrowSchema& schema, const ArrowArray& array, int64_t begin,
                     int64_t end) {
  const std::string_view format = schema.format;
  ArrowValues values;
  if (schema.dictionary != nullptr) {
    if (format != "i" || field.element != Element::kObject) Mismatch("a dictionary must be of strings, by int32");
    values = ValuesOf(field, *schema.dictionary, *array.dictionary, 0, array.dictionary->length);
    values.indices = BufferOf<int32_t>(array, 1) + array.offset;
    values.entries = array.dictionary->length;
    return values;
  }
  const char number = FormatOf(field);
  const std::string_view formats = field.element == Element::kObject ? "uzUZ" : std::string_view(&number, 1);
  if (format.size() != 1 || formats.find(format) == formats.npos) Mismatch("it cannot hold Arrow's type ", format);
  if (field.element == Element::kObject) {
    values.offset_size = format == "u" || format == "z" ? 4 : 8;
    values.offsets = BufferOf<char>(array, 1) + array.offset * values.offset_size;
    values.data = BufferOf<char>(array, 2);
    values.are_short =
        (values.offset_size == 4 ? AreShort<int32_t> : AreShort<int64_t>)(values.offsets + begin * values.offset_size,
                                                                          end - begin);
  } else if (field.element == Element::kBool) {
    values = {BufferOf<char>(array, 1), array.offset};
  } else {
    values.data = BufferOf<char>(array, 1) + array.offset * field.element_size;
  }
  return values;
}

ArrowColumn ColumnOf(const Field& field, const ArrowSchema* schema, const ArrowArray* array, int64_t rows) {
  if (array->length != rows) Mismatch("it has ", array->length, " rows, and its batch ", rows);
  const int64_t block = ElementCount(field.dims, field.ragged_rank + 1);
  ArrowColumn column;
  int64_t begin = 0, end = rows;
  for (; std::string_view(schema->format) == "+L"; schema = schema->children[0], array = array->children[0]) {
    static constexpr int64_t kNoLists[] = {0};  // Arrow lets an empty array have no buffer.
    const int64_t* const splits = array->length > 0 ? BufferOf<int64_t>(*array, 1) + array->offset : kNoLists;
    column.splits.push_back(splits);
    const bool has_blocks = static_cast<int>(column.splits.size()) == field.ragged_rank && block > 1;
    bool fits = splits[begin] >= 0 && splits[end] <= array->children[0]->length;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t length = splits[i + 1] - splits[i];
      fits &= field.ragged_rank == 0 ? length == block : length >= 0 && (!has_blocks || length % block == 0);
    }
    if (!fits) Mismatch("its lists do not fit its shape");
    begin = splits[begin];
    end = splits[end];
  }
  const int depth = column.splits.size();
  if (block == 0 || (depth != std::max(field.ragged_rank, 1) && (depth > 0 || field.ragged_rank > 0 || block != 1))) {
    Mismatch("it cannot hold ", depth, " levels of lists");
  }
  column.values = ValuesOf(field, *schema, *array, begin, end);
  return column;
}

// Writes the row splits of one ragged dimension, whose items are `block` values each, and moves `runs` inside it.
template <typename Split>
int64_t JoinSplits(std::vector<ItemRun>& runs, int level, int64_t block, Split* to) {
  for (const ItemRun& run : runs) __builtin_prefetch(run.column->splits[level] + run.begin);
  int64_t done = 0;
  *to++ = 0;
  for (ItemRun& run : runs) {
    const int64_t* const splits = run.column->splits[level];
    const int64_t shift = done - splits[run.begin];
    for (int64_t i = run.begin + 1; i <= run.end; ++i) {
      *to++ = block == 1 ? splits[i] + shift : (splits[i] + shift) / block;
    }
    run = {run.column, splits[run.begin], splits[run.end]};
    done += run.end - run.begin;
  }
  if (done / block > std::numeric_limits<Split>::max()) Mismatch(done / block, " items do not fit int32 row splits");
  return done / block;
}

template <typename T>
void JoinNumbers(const std::vector<ItemRun>& runs, char* to) {
  for (const ItemRun& run : runs) __builtin_prefetch(run.column->values.data + run.begin * sizeof(T));
  for (const auto& [column, begin, end] : runs) {
    const char* const from = column->values.data + begin * sizeof(T);
    end - begin == 1 ? void(Store(to, Load<T>(from))) : void(Copy(to, from, (end - begin) * sizeof(T)));
    to += (end - begin) * sizeof(T);
  }
}

void JoinBools(const std::vector<ItemRun>& runs, char* to) {
  for (const auto& [column, begin, end] : runs) {
    const ArrowValues& values = column->values;
    for (int64_t bit = values.first_bit + begin; bit < values.first_bit + end; ++bit) {
      *to++ = values.data[bit / 8] >> bit % 8 & 1;
    }
  }
}

template <typename Offset, bool kIsCoded>
[[gnu::always_inline]] inline void FindTexts(const ArrowValues values, int64_t begin, int64_t end,
                                             std::string_view* to) {
  for (int64_t i = begin; i < end; ++i) {
    const int64_t entry = kIsCoded ? values.indices[i] : i;
    if (kIsCoded && static_cast<uint64_t>(entry) >= static_cast<uint64_t>(values.entries)) {
      Mismatch("an index is outside its dictionary");
    }
    const char* const offsets = values.offsets + entry * sizeof(Offset);
    const Offset start = Load<Offset>(offsets), stop = Load<Offset>(offsets + sizeof(Offset));
    __builtin_prefetch(values.data + start);
    *to++ = {values.data + start, static_cast<size_t>(std::max<Offset>(stop - start, 0))};
  }
}

// Finds many strings before it copies them. One by one, each would wait for the memory of the one before.
[[gnu::flatten]] void JoinTexts(const std::vector<ItemRun>& runs, tstring* to) {
  constexpr int64_t kAtOnce = 256;
  std::string_view texts[kAtOnce];
  int64_t count = 0;
  const auto copy = [&] {
    for (int64_t i = 0; i < count; ++i) AssignNew(*to++, texts[i].data(), texts[i].size());
    count = 0;
  };
  for (const auto& [column, begin, end] : runs) {
    const ArrowValues& values = column->values;
    values.indices ? __builtin_prefetch(values.indices + begin)
                   : __builtin_prefetch(values.offsets + begin * values.offset_size);
  }
  for (const auto& [column, begin, end] : runs) {
    const ArrowValues& values = column->values;
    if (values.indices && begin < end) {
      __builtin_prefetch(values.offsets + int64_t{values.indices[begin]} * values.offset_size);
    }
  }
  for (const ItemRun& run : runs) {
    const ArrowValues& values = run.column->values;
    for (int64_t begin = run.begin, end; begin < run.end; begin = end) {
      end = std::min(run.end, begin + kAtOnce - count);
      if (values.offset_size == 4) {
        values.indices ? FindTexts<int32_t, true>(values, begin, end, texts + count)
                       : FindTexts<int32_t, false>(values, begin, end, texts + count);
      } else {
        values.indices ? FindTexts<int64_t, true>(values, begin, end, texts + count)
                       : FindTexts<int64_t, false>(values, begin, end, texts + count);
      }
      if ((count += end - begin) == kAtOnce) copy();
    }
  }
  copy();
}

// Gives out tensors as its base does, and besides those that need no pass to make their strings, nor to destroy them.
class RowsSink : public TensorSink {
 public:
  using TensorSink::TensorSink;

  char* AllocateShortStrings(int component, const Dims& shape) {
    return static_cast<char*>((tensors_[component] = NewShortStrings(shape, allocator_)).data());
  }
};

void JoinField(const Field& field, std::vector<ItemRun>& runs, int64_t rows, RowsSink& sink) {
  const int64_t block = ElementCount(field.dims, field.ragged_rank + 1);
  int64_t count = rows;
  for (int level = 0; level < field.ragged_rank; ++level) {
    char* const to = sink.Allocate(field.splits_component(level), {count + 1});
    const int64_t size = level + 1 == field.ragged_rank ? block : 1;
    count = field.split_size == 8 ? JoinSplits(runs, level, size, reinterpret_cast<int64_t*>(to))
                                  : JoinSplits(runs, level, size, reinterpret_cast<int32_t*>(to));
  }
  for (size_t i = 0; field.ragged_rank == 0 && i < runs.size(); ++i) {
    ItemRun& run = runs[i];
    if (run.column->splits.empty()) continue;
    const int64_t first = run.column->splits[0][0];
    run = {run.column, first + run.begin * block, first + run.end * block};
  }
  Dims shape(field.dims.begin() + field.ragged_rank, field.dims.end());
  shape[0] = count;
  const bool are_short = count > 0 && std::all_of(runs.begin(), runs.end(),
                                                  [](const ItemRun& run) { return run.column->values.are_short; });
  const int component = field.values_component();
  char* const to = are_short ? sink.AllocateShortStrings(component, shape) : sink.Allocate(component, shape);
  if (field.element == Element::kObject) return JoinTexts(runs, reinterpret_cast<tstring*>(to));
  if (field.element == Element::kBool) return JoinBools(runs, to);
  if (field.element_size == 8) return JoinNumbers<uint64_t>(runs, to);
  if (field.element_size == 4) return JoinNumbers<uint32_t>(runs, to);
  field.element_size == 2 ? JoinNumbers<uint16_t>(runs, to) : JoinNumbers<uint8_t>(runs, to);
}

}  // namespace

ArrowBatch::ArrowBatch(const Spec& spec, const ArrowSchema& schema, const ArrowArray& array,
                       std::shared_ptr<void> owner)
    : owner_(std::move(owner)) {
  if (array.n_children != static_cast<int64_t>(spec.fields.size())) Mismatch("each field needs a column");
  for (int64_t i = 0; i < array.n_children; ++i) {
    const Field& field = spec.fields[i];
    At(field.path, [&] { columns.push_back(ColumnOf(field, schema.children[i], array.children[i], array.length)); });
  }
}

Tensors TakeArrowRows(const Spec& spec, const std::vector<ArrowRun>& runs, tensorflow::Allocator* allocator) {
  int64_t rows = 0;
  for (const ArrowRun& run : runs) rows += run.end - run.begin;
  RowsSink sink(spec, allocator);
  std::vector<ItemRun> items(runs.size());
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    for (size_t at = 0; at < runs.size(); ++at) items[at] = {&runs[at].batch->columns[i], runs[at].begin, runs[at].end};
    At(spec.fields[i].path, [&] { JoinField(spec.fields[i], items, rows, sink); });
  }
  return sink.Take();
}

}  // namespace parcel::files
