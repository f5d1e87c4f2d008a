#include "tf_ops/c_api/arrow.h"

#include <algorithm>

#include "tf_ops/core/shards/buffers.h"

namespace parcel {
namespace {

// An array's own struct and pointers.
constexpr int64_t kBytesOfAnArray = 128;

bool IsScalar(const Field& field) { return field.kind == Kind::kTensor && field.rank() == 1; }

// Takes the components of a batch, and makes arrays of them. Those that Arrow holds as they are go straight into the
// builder's memory.
class Columns : public Sink {
 public:
  Columns(const std::vector<Field>& fields, ArrowBuilder& builder)
      : builder_(builder),
        components_(fields.back().first_component + fields.back().num_components()),
        arrays_(components_.size()) {
    for (const Field& field : fields) {
      const bool are_offsets = field.kind != Kind::kSparse && field.split_size == 8;
      std::fill_n(&components_[field.first_component], field.num_components(),
                  Component{field.split_size, are_offsets, true});
      if (field.kind == Kind::kShape) continue;
      const bool is_kept = field.element != Element::kObject && field.element != Element::kBool;
      components_[field.values_component()] = {field.element_size, is_kept, !IsScalar(field)};
    }
  }

  char* Allocate(int number, const Dims& shape) override {
    const Component& component = components_[number];
    const int64_t size = Product(ElementCount(shape), component.element_size);
    char* const data = component.is_kept ? builder_.Allocate(size) : scratch_.emplace_back(NewBuffer(size)).get();
    arrays_[number].data = data;
    if (component.needs_shape) arrays_[number].shape = shape;
    return data;
  }

  ArrowArray* Of(const Field& field, int64_t rows) {
    if (IsScalar(field)) return Elements(field, arrays_[field.values_component()].data, rows);
    const View view = ViewOf(field, arrays_);
    return field.kind == Kind::kSparse ? Sparse(field, view) : Tensor(field, view);
  }

 private:
  struct Component {
    int element_size;
    bool is_kept;
    bool needs_shape;
  };

  template <typename NumberAt>
  const void* Int64s(int64_t count, NumberAt&& number_at) {
    int64_t* const numbers = builder_.Allocate<int64_t>(count);
    for (int64_t i = 0; i < count; ++i) numbers[i] = number_at(i);
    return numbers;
  }

  ArrowArray* Elements(const Field& field, const char* elements, int64_t count) {
    if (field.kind == Kind::kShape) return builder_.Nulls(count);
    if (field.element == Element::kObject) {
      return builder_.Binary(reinterpret_cast<const std::string_view*>(elements), count);
    }
    if (field.element != Element::kBool) return builder_.Flat(count, {elements});
    char* const bits = builder_.Allocate(count / 8 + 1);
    std::fill_n(bits, count / 8 + 1, 0);
    for (int64_t i = 0; i < count; ++i) bits[i / 8] |= elements[i] << i % 8;
    return builder_.Flat(count, {bits});
  }

  ArrowArray* Tensor(const Field& field, const View& view) {
    Dims lists = {view.dims[0]};  // How many there are on each axis.
    for (int axis = 1; axis + 1 < view.rank(); ++axis) {
      lists.push_back(axis <= field.ragged_rank ? view.span(axis - 1, lists.back()) : lists.back() * view.dims[axis]);
    }
    ArrowArray* array = Elements(field, view.elements, view.count);
    for (int axis = view.rank() - 1; axis >= 1; --axis) {
      const int64_t count = lists[axis - 1];
      if (field.dims[axis] > 0) {
        array = builder_.Nested(count, {array});
        continue;
      }
      const bool ragged = axis <= field.ragged_rank;
      auto offset_at = [&](int64_t i) { return ragged ? view.split(axis - 1, i) : i * view.dims[axis]; };
      const void* offsets = ragged && field.split_size == 8 ? view.splits[axis - 1] : Int64s(count + 1, offset_at);
      array = builder_.List(count, offsets, array);
    }
    return array;
  }

  ArrowArray* Sparse(const Field& field, const View& view) {
    const int64_t rows = view.dims[0];
    int64_t entry = 0;
    const void* const offsets = Int64s(rows + 1, [&](int64_t row) {
      while (entry < view.count && view.index(entry, 0) < row) ++entry;
      return entry;
    });
    std::vector<ArrowArray*> parts;
    for (int axis = 1; axis < view.rank(); ++axis) {
      const void* const indices = Int64s(view.count, [&](int64_t i) { return view.index(i, axis); });
      parts.push_back(builder_.List(rows, offsets, builder_.Flat(view.count, {indices})));
    }
    parts.push_back(builder_.List(rows, offsets, Elements(field, view.elements, view.count)));
    if (std::count(field.dims.begin() + 1, field.dims.end(), kUnknown) > 0) {
      const int64_t rank = view.rank() - 1;
      const void* const shapes = Int64s(rows * rank, [&](int64_t i) { return view.dims[1 + i % rank]; });
      parts.push_back(builder_.Nested(rows, {builder_.Flat(rows * rank, {shapes})}));
    }
    return builder_.Nested(rows, parts);
  }

  ArrowBuilder& builder_;
  std::vector<Component> components_;
  std::vector<Array> arrays_;
  std::vector<Buffer> scratch_;
};

}  // namespace

ArrowBatch::ArrowBatch(const std::vector<Field>& fields, const Selection& selection)
    : builder_(Product(fields.size() + 1, 8 * selection.rows + kBytesOfAnArray)) {
  Columns columns(fields, builder_);
  selection.Gather(fields, columns);
  std::vector<ArrowArray*> arrays;
  arrays.reserve(fields.size());
  for (const Field& field : fields) arrays.push_back(columns.Of(field, selection.rows));
  root_ = builder_.Nested(selection.rows, arrays);
}

}  // namespace parcel
