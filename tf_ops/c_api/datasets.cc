// Readers and writers of shards. Python uses each handle from one thread at a time.

#include "tf_ops/c_api/arrow.h"
#include "tf_ops/c_api/arrow_batches.h"
#include "tf_ops/c_api/calls.h"
#include "tf_ops/c_api/host.h"
#include "tf_ops/core/runtime/pool.h"
#include "tf_ops/core/runtime/python.h"
#include "tf_ops/core/shards/block_order.h"
#include "tf_ops/core/shards/buffers.h"
#include "tf_ops/core/shards/cursor.h"
#include "tf_ops/core/shards/row_picker.h"
#include "tf_ops/core/shards/shard_writer.h"

namespace parcel {

struct DatasetReader : Handle {
  DatasetReader(const char* fields, const char* json, uint64_t seed)
      : plan(Plan::FromJson(json, FieldsOf(Json::Parse(fields)))),
        epochs(plan.order == Plan::Order::kWritten ? nullptr : std::make_shared<Epochs>(seed)),
        order(plan, epochs),
        cursor(plan, PythonHost(), tasks, epochs, [this] { return order.Next(); }),
        picker(plan, PythonHost(), tasks),
        batches(plan.fields, cursor, tasks) {}

  void Free() override { DisposeOfOwner()(this); }

  Buffers Gather(const Selection& selection) const {
    Buffers batch(plan.fields);
    selection.Gather(plan.fields, batch);
    return batch;
  }

  const Plan plan;
  const std::shared_ptr<Epochs> epochs;
  TaskGroup tasks{std::min(pool::Cores() - 1, 4)};  // One core is left to the caller.
  BlockOrder order;
  Cursor cursor;
  RowPicker picker;
  ArrowBatches batches;
};

struct DatasetWriter : Handle {
  DatasetWriter(const char* listed, uint64_t fingerprint, const char* compression, python::Object file)
      : fields(FieldsOf(Json::Parse(listed))),
        writer(fields, fingerprint, PythonHost().codec(), CompressionNamed(compression),
               [file](std::string_view bytes) { python::Call("write", {file, python::Input{bytes}}); }) {}

  int64_t Write(const std::vector<View>& views) {
    writer.Write(views);
    return writer.encoder().facts().size;
  }

  const std::vector<Field> fields;
  ShardWriter writer;
};

namespace {

// Arrow's int64 offsets and the text that they point into, as views.
Buffer StringViews(const char* offsets, const char* text, int64_t count) {
  Buffer strings = NewBuffer(Product(count, sizeof(std::string_view)));
  char* next = strings.get();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t begin = LoadIndex(offsets, i, 8);
    next = Store(next, std::string_view(text + begin, LoadIndex(offsets, i + 1, 8) - begin));
  }
  return strings;
}

}  // namespace

PARCELIO_API parcelio_reader_new(const char* fields, const char* plan, int64_t seed) {
  return Call([&] { return HandleOf(std::make_unique<DatasetReader>(fields, plan, seed)); });
}

// The batches as a stream, which spares each one its own schema. When one fails, `result` has what Call gave. See
// Cursor::Next for `rows`.
PARCELIO_API parcelio_reader_stream(DatasetReader* reader, int64_t rows, ArrowSchema* schema, int64_t* result,
                                    ArrowArrayStream* stream) {
  const auto next = [=](ArrowArray* to) {
    *result = Call([&] {
      std::optional<ArrowBatch> batch = reader->batches.Next(rows);
      if (batch) batch->Export(to);
      return 0;
    });
    return *result >= 0;
  };
  return Call([&] { return ExportStream(schema, next, stream), 0; });
}

// Checks the next block as reading would, and returns its number of rows.
PARCELIO_API parcelio_reader_check(DatasetReader* reader) {
  return Call([&] {
    const Selection selection = reader->cursor.Next(0);
    if (selection.rows > 0) reader->Gather(selection);
    return selection.rows;
  });
}

// Answers with the names of the encodings in each stored column that the plan reads, in its first block.
PARCELIO_API parcelio_reader_encodings(DatasetReader* reader) {
  return Call([&] {
    const auto block = BlockReader(reader->plan, PythonHost(), reader->tasks).Load(0);
    Json all = Json::Array();
    for (size_t i = 0; i < reader->plan.forms[reader->plan.files[0].form].positions.size(); ++i) {
      Json names = Json::Array();
      for (const std::string_view name : block->stored()->encodings(i)) names.Add(Json::String(std::string(name)));
      all.Add(std::move(names));
    }
    return Answer(all.Print());
  });
}

PARCELIO_API parcelio_reader_take(DatasetReader* reader, const int64_t* rows, int64_t count, ArrowArray* to) {
  return Call([&] {
    ArrowBatch(reader->plan.fields, reader->picker.Take({rows, rows + count})).Export(to);
    return count;
  });
}

PARCELIO_API parcelio_writer_new(const char* fields, int64_t fingerprint, const char* compression, void* file) {
  return Call([&] {
    return HandleOf(std::make_unique<DatasetWriter>(fields, fingerprint, compression, python::Retain(file)));
  });
}

// `parts` has, for each component in turn: its address, its rank and its dimensions. The address of strings is that of
// their offsets, and that of their text follows the dimensions. Returns the size of the shard so far.
PARCELIO_API parcelio_writer_write(DatasetWriter* writer, const int64_t* parts) {
  return Call([&] {
    std::vector<Array> arrays;
    std::vector<Buffer> strings;
    std::vector<View> views;
    for (const Field& field : writer->fields) {
      for (int i = 0; i < field.num_components(); ++i) {
        Array array = {reinterpret_cast<const char*>(parts[0]), Dims(parts + 2, parts + 2 + parts[1])};
        parts += 2 + parts[1];
        if (field.object && field.first_component + i == field.values_component()) {
          const char* const text = reinterpret_cast<const char*>(*parts++);
          array.data = strings.emplace_back(StringViews(array.data, text, ElementCount(array.shape))).get();
        }
        arrays.push_back(std::move(array));
      }
      At(field.path, [&] {
        CheckContents(field, views.emplace_back(ViewOf(field, arrays)));
        CheckDims(field, views.back());
        if (views.back().dims[0] != views[0].dims[0]) Mismatch("it has another number of rows than the first field");
        if (field.kind == Kind::kSparse && !OrderByRow(views.back()).empty()) Mismatch("its entries are not by row");
      });
    }
    return writer->Write(views);
  });
}

// Writes rows of a reader of the same fields, bit for bit.
PARCELIO_API parcelio_writer_copy(DatasetWriter* writer, DatasetReader* reader, const int64_t* rows, int64_t count) {
  return Call([&] {
    const Selection selection = reader->picker.Take({rows, rows + count});
    return writer->Write(reader->Gather(selection).Views());
  });
}

// Answers with the size, rows, blocks, checksum, column sizes and inner dimensions.
PARCELIO_API parcelio_writer_close(DatasetWriter* writer) {
  return Call([&] {
    writer->writer.Close();
    const ShardFacts& facts = writer->writer.encoder().facts();
    Json all = Json::Integers({facts.size, facts.rows, facts.blocks, facts.checksum});
    all.Add(Json::Integers(writer->writer.encoder().column_sizes())).Add(Json::Integers(writer->writer.InnerDims()));
    return Answer(all.Print());
  });
}

}  // namespace parcel
