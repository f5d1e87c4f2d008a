// TfRecordsDataset: reads, checks and parses TFRecord files of Examples or SequenceExamples.

#include <sys/stat.h>

#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "tf_ops/core/example/record_reader.h"
#include "tf_ops/core/shards/python_file.h"
#include "tf_ops/tf/example/tensors.h"
#include "tf_ops/tf/gfile/files.h"
#include "tf_ops/tf/sources/data_elements.h"
#include "tf_ops/tf/sources/file_source.h"
#include "tf_ops/tf/sources/host.h"
#include "tf_ops/tf/sources/inflater.h"

namespace parcel::files {
namespace {

constexpr int64_t kRemoteReadSize = 5 << 20;  // A whole piece and its overhang, in one request.

struct RecordFile {
  std::string path;
  int64_t size;
  bool is_zipped;
  int64_t proof;
  std::string etag;
  std::optional<double> modified;  // Of a local file.
};

// A file that is gone is no fault here: it stays whole for those who have it open.
void RequireUnmodified(const RecordFile& file) {
  struct stat found;
  if (!file.modified || stat(file.path.c_str(), &found) != 0) return;
  if (std::abs(found.st_mtim.tv_sec + 1e-9 * found.st_mtim.tv_nsec - *file.modified) < 1e-6) return;
  throw absl::FailedPreconditionError(
      Text(file.path, " is not as it was when it was listed, so old and new rows would mix. Read it anew"));
}

struct RecordBlock : Block {
  const RecordFile* file;
  example::Records records;
};

bool HasLengths(const example::Feature& feature) {
  return feature.key.is_sequence && feature.form == example::Form::kDense;
}

// A feature of a batch of one Example, as ParseExampleV2 gives it for a scalar. A ragged one is its values.
Tensor OnlyRow(example::Form form, const Field& field, Tensors& components) {
  Tensor* const parts = &components[field.first_component];
  if (form == example::Form::kRagged) return std::move(components[field.values_component()]);
  if (form != example::Form::kSparse) return parts[0].SubSlice(0);
  const int64_t count = parts[1].NumElements();
  parts[0] = NewTensor(tensorflow::DT_INT64, {count, 1});
  std::iota(parts[0].flat<int64_t>().data(), parts[0].flat<int64_t>().data() + count, 0);
  parts[2] = NewTensor(tensorflow::DT_INT64, {1});
  parts[2].flat<int64_t>()(0) = count;
  return SparseElement(field, components);
}

class TfRecordSource : public FileSource {
 public:
  explicit TfRecordSource(OpKernelContext* context)
      : FileSource(context),
        dialect(attr<bool>("are_sequences") ? example::Dialect::kSequenceExample : example::Dialect::kExample),
        gives_records(attr<bool>("gives_records")) {
    if (gives_records && (batch_size != 1 || dialect != example::Dialect::kExample)) {
      Mismatch("`gives_records` takes Examples, and a batch size of 1");
    }
    const std::vector<std::string_view> paths = example::TextsOf(Input(context, "files", 1));
    const auto facts = Input(context, "facts", 2).unaligned_flat<int64_t>();
    if (static_cast<size_t>(facts.size()) != 3 * paths.size()) Mismatch("each file needs three facts");
    const auto versions = attr<std::vector<std::string>>("versions");
    for (size_t i = 0; i < paths.size(); ++i) {
      files.push_back({std::string(paths[i]), facts(3 * i), facts(3 * i + 1) != 0,
                       std::clamp<int64_t>(facts(3 * i + 2), 0, 1 << 20), "", std::nullopt});
      if (i >= versions.size() || versions[i].empty()) continue;
      if (buckets::Serves(files[i].path)) {
        files[i].etag = versions[i];
      } else if (double seconds; absl::SimpleAtod(versions[i], &seconds)) {
        files[i].modified = seconds;
      }
    }
    for (const Piece& piece : pieces) {
      if (static_cast<uint64_t>(piece.file) >= files.size() || piece.start < 0 || piece.start > piece.stop ||
          piece.stop > files[piece.file].size) {
        Mismatch("a piece lies outside the files");
      }
    }
    tensorflow::ParseExampleAttrs attrs;
    ThrowIfError(attrs.Init(this, 2));
    features = example::ExampleFeatures(context, attrs);
    std::sort(features.begin(), features.end(), [](const auto& a, const auto& b) { return a.key.name < b.key.name; });
    for (example::Feature& feature : features) feature.key.refuses_sequence = dialect == example::Dialect::kExample;
    if (dialect == example::Dialect::kSequenceExample) AddFeatureLists();
    for (example::Feature& feature : features) feature.key.reads_all_runs = true;
    if (features.size() + std::count_if(features.begin(), features.end(), HasLengths) != output_dtypes().size()) {
      Mismatch("there must be one output for each feature, and one more for each dense feature list");
    }
  }

  std::unique_ptr<Format> NewFormat() const override;

  // For ParseExampleAttrs.
  template <typename T>
  absl::Status GetAttr(const char* name, T* value) const {
    return Guard(kInTensors, [&] { *value = attr<T>(name); });
  }

  const example::Dialect dialect;
  const bool gives_records;
  std::vector<RecordFile> files;
  std::vector<example::Feature> features;

 private:
  void AddFeatureLists() {
    const auto keys = attr<std::vector<std::string>>("list_keys"), forms = attr<std::vector<std::string>>("list_forms");
    const auto types = attr<tensorflow::DataTypeVector>("list_types");
    const auto shapes = attr<std::vector<TensorShape>>("list_shapes");
    if (forms.size() != keys.size() || types.size() != keys.size() || shapes.size() != keys.size()) {
      Mismatch("each feature list needs a form, a type and a shape");
    }
    for (size_t i = 0; i < keys.size(); ++i) {
      example::Feature& feature = features.emplace_back();
      feature.key = {keys[i], example::ValueTypeOf(types[i]), true};
      feature.form = forms[i] == "sparse"                   ? example::Form::kSparse
                     : absl::StartsWith(forms[i], "ragged") ? example::Form::kRagged
                                                            : example::Form::kDense;
      feature.split_size = forms[i] == "ragged_int32" ? 4 : 8;
      feature.may_be_missing = forms[i] == "dense_or_missing";
      const auto dims = shapes[i].dim_sizes();
      feature.shape.assign(dims.begin(), dims.end());
    }
  }
};

class RecordPieceReader : public PieceReader {
 public:
  RecordPieceReader(const RecordFile& file, const std::shared_ptr<const File>& opened, const example::Stretch& stretch)
      : file_(file), reader_(BytesOf(file, opened), file.is_zipped ? example::Stretch() : stretch) {}

  std::unique_ptr<Block> Next(int32_t max_rows) override {
    auto block = std::make_unique<RecordBlock>();
    block->file = &file_;
    block->error = Guard(
        kInBytes, [&] { block->is_last = !At(file_.path, [&] { return reader_.Next(max_rows, block->records); }); });
    RequireUnmodified(file_);  // After the read, so that a file which is written in place gives none of its new bytes.
    const std::vector<std::string_view>& records = block->records.records;
    block->rows = records.size();
    if (!records.empty()) block->bytes = records.back().end() - records.front().begin() + 64;
    return block;
  }

 private:
  static example::RecordReader::ReadAt BytesOf(const RecordFile& file, const std::shared_ptr<const File>& opened) {
    if (!file.is_zipped)
      return [opened](int64_t offset, int64_t size, char* to) { return opened->Read(offset, size, to); };
    return [inflater = std::make_shared<Inflater>(opened)](int64_t, int64_t size, char* to) {
      return inflater->Read(size, to);
    };
  }

  const RecordFile& file_;
  example::RecordReader reader_;
};

class TfRecordFormat : public Format {
 public:
  explicit TfRecordFormat(const TfRecordSource& source) : source_(source), parsers_(source.dialect) {}

  std::unique_ptr<PieceReader> Open(const Piece& piece) override {
    const RecordFile& file = source_.files[piece.file];
    example::Stretch stretch = {piece.start, piece.stop, file.size, file.proof};
    if (source_.is_remote) stretch.read_size = kRemoteReadSize;
    return std::make_unique<RecordPieceReader>(file, Opened(file), stretch);
  }

  Tensors Join(const std::vector<Row>& rows, tensorflow::Allocator* allocator) override {
    const auto block_of = [&](int64_t i) { return static_cast<const RecordBlock*>(rows[i].block); };
    std::vector<std::string_view> records(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) records[i] = block_of(i)->records.records[rows[i].row];
    const auto name = [&](int64_t i) {
      return Text(block_of(i)->file->path, ", ", block_of(i)->records.Place(rows[i].row));
    };
    Tensors components = parsers_.Parse(source_.features, records, false, name, allocator), element, lengths;
    element.reserve(source_.features.size());
    Field field;
    for (const example::Feature& feature : source_.features) {
      const bool sparse = feature.form == example::Form::kSparse, ragged = feature.form == example::Form::kRagged;
      field.ragged_rank = 1 + feature.key.is_sequence;
      element.push_back(source_.gives_records ? OnlyRow(feature.form, field, components)
                        : sparse              ? SparseElement(field, components)
                        : ragged              ? RaggedElement(field, components)
                                              : DenseElement(field, components));
      field.first_component += sparse ? 3 : ragged ? 1 + field.ragged_rank : 1;
      if (HasLengths(feature)) lengths.push_back(std::move(components[field.first_component++]));
    }
    element.insert(element.end(), lengths.begin(), lengths.end());
    return element;
  }

 private:
  // Shuffled pieces come back to a file many times, and on an object store each opening is a request.
  std::shared_ptr<const File> Opened(const RecordFile& file) {
    constexpr size_t kMaxOpenFiles = 64;
    if (std::lock_guard lock(mutex_); open_.count(&file) > 0) return open_[&file];
    const std::shared_ptr<const File> opened = file.etag.empty()
                                                   ? TensorFlowHost().Open(file.path)
                                                   : FileOf(python::Call("open_listed", {file.path, file.etag}));
    if (opened == nullptr) throw absl::NotFoundError(Text(file.path, " is gone"));
    if (opened->size() != file.size) {
      throw absl::FailedPreconditionError(
          Text(file.path, " has ", opened->size(), " bytes, but had ", file.size, " when it was listed"));
    }
    std::lock_guard lock(mutex_);
    if (open_.size() >= kMaxOpenFiles) open_.clear();
    return open_[&file] = opened;
  }

  const TfRecordSource& source_;
  example::ParserPool parsers_;
  std::mutex mutex_;
  std::map<const RecordFile*, std::shared_ptr<const File>> open_;
};

std::unique_ptr<Format> TfRecordSource::NewFormat() const { return std::make_unique<TfRecordFormat>(*this); }

TFPARCEL_REGISTER_KERNEL("TfRecordsDataset", OpDatasetKernel<TfRecordSource>);

}  // namespace

TFPARCEL_REGISTER_FILE_SOURCE("TfRecordsDataset")
    .Input("files: string")
    .Input("facts: int64")
    .Input("sparse_keys: string")
    .Input("dense_keys: string")
    .Input("ragged_keys: string")
    .Input("dense_defaults: Tdense")
    .Attr("Tdense: list({float, int64, string}) >= 0")
    .Attr("num_sparse: int >= 0")
    .Attr("sparse_types: list({float, int64, string}) >= 0")
    .Attr("ragged_value_types: list({float, int64, string}) >= 0")
    .Attr("ragged_split_types: list({int32, int64}) >= 0")
    .Attr("dense_shapes: list(shape) >= 0")
    .Attr("versions: list(string) >= 0 = []")
    .Attr("gives_records: bool = false")
    .Attr("are_sequences: bool = false")
    .Attr("list_keys: list(string) >= 0 = []")
    .Attr("list_forms: list({'dense', 'dense_or_missing', 'sparse', 'ragged_int32', 'ragged_int64'}) >= 0 = []")
    .Attr("list_types: list({float, int64, string}) >= 0 = []")
    .Attr("list_shapes: list(shape) >= 0 = []")
    .Doc(R"(
A tf.data source of batches of parsed Examples. It takes features as ParseExampleV2 does, and gives them in key order.

With one file of five records of 100 bytes each, the piece [0, 0, 250, 0, 2^32] and a batch size of 2, the batches hold
records 0 and 1, and record 2.

pieces: For each: its file; the bytes from and before which its records start; and the part of [0, 2^32) that a hash of
  a record's number must be in. A zipped file is read whole.
agreed_seed: The seed below `Dataset.shard`, where all workers must have the same.
epoch_key: Datasets in one process with the same key count their shuffled epochs together.
facts: For each file: its size; 1 if it is gzip or zlib; and how far a piece follows the headers after the one that it
  takes for its first, or 0 to read from the start of the file.
shuffle_window: How many rows are mixed at a time, or 0 for the order of the pieces.
window_bytes: A window also ends at this size.
identity: A checkpoint is refused by a dataset with another.
contents: Likewise. It is a digest of the files' bytes.
batches: How many an epoch has, or -1 if that is unknown. With `drop_remainder`, it ends after so many.
former_identity: A checkpoint with this identity finishes its epoch in `former_pieces`, the rows of another such table.
versions: For each file, what it must still have: its ETag in a bucket, its time of modification on a disk, or "".
gives_records: Whether an element is one Example without the dimension of a batch. The batch size must be 1.
are_sequences: Whether the records are parsed as ParseSequenceExampleV2 does. The features are then the context. The
  feature lists follow them in the order of `list_keys`, and then the lengths of the dense ones.
list_forms: For each feature list, the kind of its tensor.
list_shapes: For each feature list, the shape of a step. It counts only for a dense one.
lanes: How many pieces are read at once. Shuffled, they take turns.
read_ahead: How many bytes each of them loads at a time, and at least one block.
)");

}  // namespace parcel::files
