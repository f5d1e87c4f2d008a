#include "tf_ops/core/shards/row_picker.h"

#include <algorithm>

#include "tf_ops/core/runtime/python.h"
#include "tf_ops/core/runtime/read_ahead.h"
#include "tf_ops/core/shards/buffers.h"

namespace parcel {
namespace {

// Past this, the wanted rows are copied out of the blocks, whose memory then serves the next ones.
constexpr int64_t kMaxHeldBytes = 4 << 20;
constexpr size_t kMaxBlocksInTask = 8, kMaxRemoteBlocksAtOnce = 32;
// Enough for about 10 GB of shards. Blocks that come later are read whole each time.
constexpr int64_t kMaxMapBytes = 32 << 20;
// It is quicker to read all of a block that has fewer bytes than this for each row that is wanted.
constexpr int64_t kLeastBytesPerRowForMap = 16 << 10;
// Blocks are kept, up to so much memory, if the shards have no more than a quarter of that. Most then fit.
constexpr int64_t kMaxKeptBytes = 32 << 20;

// Moves the rows of `from`, which has a run for each, to the end of `to`.
void MoveRows(Selection& from, Selection& to) {
  to.runs.insert(to.runs.end(), from.runs.begin(), from.runs.end());
  to.owners.insert(to.owners.end(), from.owners.begin(), from.owners.end());
  from = {};
}

// The same, but they are copied, so that their blocks can go.
void CopyRows(const std::vector<Field>& fields, Selection& from, Selection& to) {
  Buffers batch(fields);
  from.Gather(fields, batch);
  const auto copy = std::make_shared<LoadedBlock>(fields, batch.Views());
  for (int32_t i = 0; i < static_cast<int32_t>(from.runs.size()); ++i) to.runs.push_back({copy->columns(), i, i + 1});
  to.owners.push_back(copy);
  from = {};
}

}  // namespace

RowPicker::RowPicker(const Plan& plan, const Host& host, TaskGroup& tasks)
    : plan_(plan), host_(host), tasks_(tasks), reader_(plan, host, tasks) {
  int64_t stored_bytes = 0;
  for (const ShardFile& file : plan.files) stored_bytes += std::min(file.facts.size, kMaxKeptBytes);
  room_to_keep_ = stored_bytes <= kMaxKeptBytes / 4 ? kMaxKeptBytes : 0;
}

Selection RowPicker::Take(const std::vector<int64_t>& rows) {
  std::vector<int64_t> sorted = rows;
  std::sort(sorted.begin(), sorted.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  const std::vector<Wanted> blocks = Locate(sorted);

  Selection found;
  ReadAhead<Picked> queue(tasks_);
  for (size_t next = 0; next < blocks.size() || !queue.empty();) {
    python::RunSignalHandlers();
    while (next < blocks.size()) {
      const bool is_request = blocks.size() > 1 && IsRemote(reader_.FileOf(blocks[next].block));
      if (queue.size() >= (is_request ? kMaxRemoteBlocksAtOnce : 2 * (tasks_.max_threads() + size_t{1}))) break;
      if (kept_.count(blocks[next].block) > 0) {
        queue.PushDeferred(WorkFor(blocks, next));
      } else {
        is_request ? queue.PushRequest(WorkFor(blocks, next)) : queue.Push(WorkFor(blocks, next));
      }
    }
    Picked picked = queue.Pop().Take();
    MoveRows(picked.rows, found);
    for (auto& [block, map] : picked.new_maps) {
      map_bytes_ += map->size();
      maps_[block] = std::move(map);
    }
    kept_.insert(picked.to_keep.begin(), picked.to_keep.end());
    if (next == blocks.size() && queue.empty()) {
      last_block_ = blocks.back().block;
      last_ = std::move(picked.last);
    }
  }

  Selection selection = {{}, {}, std::move(found.owners), static_cast<int64_t>(rows.size())};
  selection.runs.reserve(rows.size());
  for (const int64_t row : rows) {
    selection.runs.push_back(found.runs[std::lower_bound(sorted.begin(), sorted.end(), row) - sorted.begin()]);
  }
  return selection;
}

std::vector<RowPicker::Wanted> RowPicker::Locate(const std::vector<int64_t>& sorted) {
  std::vector<const ShardFile*> files;
  for (const int64_t row : sorted) {
    const ShardFile* const file = &reader_.FileWith(row);
    if (files.empty() || files.back() != file) files.push_back(file);
  }
  reader_.FetchIndexes(files);

  std::vector<Wanted> blocks;
  RowRange range = {0, 0};
  for (const int64_t row : sorted) {
    if (row >= range.end) range = reader_.RowsOf(blocks.emplace_back(Wanted{reader_.BlockWith(row), {}}).block);
    blocks.back().rows.push_back(row - range.begin);
  }
  return blocks;
}

std::function<RowPicker::Picked()> RowPicker::WorkFor(const std::vector<Wanted>& blocks, size_t& next) {
  const ShardFile& file = reader_.FileOf(blocks[next].block);
  const size_t fitting =
      std::clamp<size_t>(kMaxHeldBytes / (file.facts.size / file.facts.blocks + 1), 1, kMaxBlocksInTask);
  const size_t stop = std::min(next + (IsRemote(file) ? 1 : fitting), blocks.size());
  std::vector<std::pair<Wanted, std::function<Loaded()>>> loads;
  for (; next < stop && &reader_.FileOf(blocks[next].block) == &file; ++next) {
    loads.emplace_back(blocks[next], LoaderOf(blocks[next]));
  }
  // All tasks together may leave kMaxHeldBytes in blocks, or one block of any size.
  const int64_t may_leave = blocks.size() == 1 ? kMaxCount : kMaxHeldBytes * loads.size() / blocks.size();
  return [&fields = plan_.fields, loads = std::move(loads), may_leave, is_last = next == blocks.size()] {
    Picked picked;
    Selection held;
    int64_t held_bytes = 0;
    for (const auto& [wanted, load] : loads) {
      if (held_bytes > kMaxHeldBytes) {
        CopyRows(fields, held, picked.rows);
        held_bytes = 0;
      }
      const Loaded loaded = load();
      for (const int32_t row : wanted.rows) held.runs.push_back({loaded.columns, row, row + 1});
      held.owners.push_back(loaded.owner);
      held_bytes += loaded.size;
      if (loaded.new_map) picked.new_maps.emplace_back(wanted.block, loaded.new_map);
      if (loaded.is_to_keep) picked.to_keep.emplace_back(wanted.block, loaded.whole);
      if (is_last) picked.last = loaded.whole;
    }
    held_bytes > may_leave ? CopyRows(fields, held, picked.rows) : MoveRows(held, picked.rows);
    return picked;
  };
}

std::function<RowPicker::Loaded()> RowPicker::LoaderOf(const Wanted& wanted) {
  const auto as_loaded = [](const std::shared_ptr<const LoadedBlock>& block) {
    return Loaded{block->columns(), block, block->size(), block, nullptr};
  };
  if (const auto kept = kept_.find(wanted.block); kept != kept_.end()) {
    return [block = kept->second] { return Loaded{block->columns(), block, 0, block, nullptr}; };
  }
  if (wanted.block == last_block_ && last_) return [loaded = as_loaded(last_)] { return loaded; };

  const ShardFile& file = reader_.FileOf(wanted.block);
  const StoredForm& form = plan_.forms[file.form];
  const BlockReader::Loader loader = reader_.LoaderOf(wanted.block);
  // A caller that comes back to its last block is likely to stay there.
  const bool suits_map = !IsRemote(file) && form.sources.empty() && wanted.block != last_block_ &&
                         loader.stored_size / static_cast<int64_t>(wanted.rows.size()) >= kLeastBytesPerRowForMap;
  if (!suits_map && room_to_keep_ > 0) {
    return [this, as_loaded, load = loader.load] {
      Loaded loaded = as_loaded(load(nullptr));
      loaded.is_to_keep = (room_to_keep_ -= loaded.size) >= 0;
      if (loaded.is_to_keep) loaded.size = 0;
      return loaded;
    };
  }
  const auto known = maps_.find(wanted.block);
  const bool needs_map = suits_map && known == maps_.end() && map_bytes_ < kMaxMapBytes;
  const auto load_whole = [as_loaded, load = loader.load, needs_map] {
    Loaded loaded = as_loaded(load(nullptr));
    const std::optional<Block>& stored = loaded.whole->stored();
    if (needs_map && stored->format() == kShardFormat) loaded.new_map = std::make_shared<BlockMap>(*stored);
    return loaded;
  };
  if (!suits_map || known == maps_.end()) return load_whole;

  return [this, &form, map = known->second, rows = wanted.rows, opened = loader.file, load_whole] {
    // A disk is quicker with one large read than with many small ones.
    const auto read = [&](int64_t offset, int64_t size, char* to) { return opened->ReadCached(offset, size, to); };
    const std::shared_ptr<const Block> part = map->Read(form.fields, rows, host_.codec(), read);
    return part ? Loaded{part->columns(), part, part->size(), nullptr, nullptr} : load_whole();
  };
}

}  // namespace parcel
