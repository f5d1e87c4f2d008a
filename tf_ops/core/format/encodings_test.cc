#include <cmath>
#include <functional>

#include "tf_ops/core/format/cpu.h"
#include "tf_ops/core/format/repeats.h"
#include "tf_ops/core/format/testing.h"

namespace parcel::testing {
namespace {

using namespace std::string_literals;

// Reads all of `encoded` with `read`, which must spend what the writer counted. Gives the encodings that it met.
Encodings Decode(const Encoded& encoded, const std::function<void(Source&)>& read) {
  const std::string padded = encoded.bytes + std::string(kReadPadding, 0);
  Allowance allowance(encoded.decoded_size);
  Source source = {Reader({padded.data(), encoded.bytes.size()}), kShardFormat, allowance};
  read(source);
  source.reader.ExpectEnd();
  REQUIRE(allowance.spent() == encoded.decoded_size);
  return source.met;
}

struct Outcome {
  Encodings encodings;
  int64_t size;
};

template <typename T>
Outcome RoundTrip(const std::vector<T>& numbers, Encodings allowed) {
  Encoded encoded;
  AppendNumbers(numbers, allowed, encoded);
  std::vector<T> decoded(numbers.size());
  const Encodings met = Decode(encoded, [&](Source& source) {
    Unpack(ReadNumbers(source, numbers.size(), sizeof(T)).ints, numbers.size(), sizeof(T),
           reinterpret_cast<char*>(decoded.data()));
  });
  REQUIRE(numbers.empty() || std::memcmp(decoded.data(), numbers.data(), numbers.size() * sizeof(T)) == 0);
  return {met, encoded.size()};
}

Outcome RoundTrip(const std::vector<std::string>& strings, StringEncoder& encoder) {
  Encoded encoded;
  encoder.Append({strings.begin(), strings.end()}, encoded);
  const Encodings met = Decode(encoded, [&](Source& source) {
    const Strings decoded = ReadStrings(source, strings.size());
    for (size_t i = 0; i < strings.size(); ++i) {
      REQUIRE(std::string_view(decoded.text + decoded.starts[i], decoded.lengths[i]) == strings[i]);
    }
  });
  const std::string padded = encoded.bytes + std::string(kReadPadding, 0);
  const int64_t count = strings.size();
  for (const Wanted wanted :
       {Wanted{0, count / 9}, {count / 3, count / 2}, {count / 2, count / 2}, {count / 2, count}}) {
    Allowance allowance(encoded.decoded_size);
    Source source = {Reader({padded.data(), encoded.bytes.size()}), kShardFormat, allowance};
    const Strings part = ReadStrings(source, count, wanted);
    source.reader.ExpectEnd();
    for (int64_t i = wanted.begin; i < wanted.end; ++i) {
      REQUIRE(std::string_view(part.text + part.starts[i], part.lengths[i]) == strings[i]);
    }
  }
  return {met, encoded.size()};
}

template <typename Make>
auto Thousand(Make make) {
  std::vector<decltype(make(0))> items;
  for (int i = 0; i < 1000; ++i) items.push_back(make(i));
  return items;
}

void RandomNumbersComeBack() {
  Random random(1);
  Encodings met = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    WithInteger(1 << trial % 4, [&](auto zero) {
      const std::vector<uint64_t> numbers = RandomNumbers(random() % 600, sizeof(zero), random);
      const std::vector<decltype(zero)> narrowed(numbers.begin(), numbers.end());
      met |= RoundTrip(narrowed, random() % 2 ? kForIntegers : kForFloats).encodings;
    });
  }
  REQUIRE(met == Only(Encoding::kSymbols) - 1);
}

void AnySpanOfAnyWidthIsUnpacked() {
  Random random(2);
  for (const int size : {1, 2, 4, 8}) {
    for (int bits = 1; bits <= std::min(8 * size, kMaxPackedBits); ++bits) {
      std::vector<int64_t> numbers(60);
      for (int64_t& number : numbers) number = (random() >> (64 - bits)) - 5;
      std::string packed;
      AppendPacked<int64_t>(numbers.data(), numbers.size(), -5, bits, packed);
      packed.append(kReadPadding, 0);
      const PackedInts ints = {packed.data(), static_cast<uint64_t>(-5), bits};
      for (int64_t first = 0; first < 20; ++first) {
        const PackedSpan spans[] = {SpanOf(ints, first, 3), SpanOf(ints, first + 3, 0),
                                    SpanOf(ints, first + 3, 2 * first)};
        const int64_t total = 3 + 2 * first;
        std::vector<char> unpacked(total * size);
        Unpack(spans, 3, total, size, unpacked.data(), total);
        for (int64_t i = 0; i < total; ++i) REQUIRE(std::memcmp(&unpacked[i * size], &numbers[first + i], size) == 0);
      }
    }
  }
}

void EachKindOfNumbersGetsItsEncoding() {
  Random random(3);
  auto expect = [](Outcome outcome, Encoding encoding, double bits) {
    REQUIRE(outcome.encodings & Only(encoding));
    REQUIRE(outcome.size <= 24 + 1000 * bits / 8);
  };
  auto integers = [](auto make) {
    return RoundTrip(Thousand([&](int i) -> int64_t { return make(i); }), kForIntegers);
  };
  expect(integers([&](int) { return random(); }), Encoding::kPlain, 64);
  expect(integers([](int) { return INT64_MIN; }), Encoding::kConstant, 0);
  expect(integers([&](int) { return random() % 2048 - 1000; }), Encoding::kPacked, 11);
  expect(integers([](int i) { return i / 100 * kHashFactor; }), Encoding::kRuns, 0.7);
  expect(integers([&](int) { return random() % 16 * kHashFactor; }), Encoding::kDictionary, 5.1);
  expect(integers([](int i) { return 1'700'000'000 + i; }), Encoding::kDelta, 0);
  expect(integers([&](int i) { return i % 100 == 0 ? 0 : (1 << 30) + random() % 1000; }), Encoding::kPatched, 11.2);
  expect(integers([&](int) { return 7 + random() % 65536 * 900; }), Encoding::kScaled, 16);
  expect(RoundTrip(Thousand([&](int) { return random() % 4096 / 100.0; }), kForFloats), Encoding::kDecimal, 12);
  expect(RoundTrip(Thousand([&](int) -> float { return random() % 4096 / 100.0; }), kForFloats), Encoding::kDecimal,
         12);

  const double odd[] = {NAN, -0.0, INFINITY, 5e-324, 1e300};
  const auto prices = Thousand([&](int i) { return i % 50 == 0 ? odd[i / 50 % 5] : random() % 4096 / 100.0; });
  expect(RoundTrip(prices, kForFloats), Encoding::kDecimal, 14);
}

// The writer stays below 2^52, but the format allows any integer.
void AnyDecimalIsItsDigitsOverThePower() {
  Random random(5);
  const auto digits = Thousand([&](int i) -> int64_t { return static_cast<int64_t>(random()) >> i % 64; });
  Encoded encoded;
  encoded.AddTag(Encoding::kDecimal);
  encoded.AddVarint(3);
  AppendNumbers(digits, 0, encoded);
  encoded.decoded_size *= 2;
  Decode(encoded, [&](Source& source) {
    const Numbers numbers = ReadNumbers(source, digits.size(), 8);
    for (size_t i = 0; i < digits.size(); ++i) REQUIRE(Load<double>(numbers.ints.address(i)) == digits[i] / 1e3);
  });
}

void EachKindOfStringsGetsItsEncoding() {
  Random random(4);
  StringEncoder encoder(~Encodings{0});
  auto address = [&](int) { return Text("https://example.org/items/", random() % 1000000, ".html"); };
  auto noise = [&](int) {
    std::string bytes(20, 0);
    std::generate(bytes.begin(), bytes.end(), std::ref(random));
    return bytes;
  };
  const Outcome few = RoundTrip(Thousand([&](int) { return std::string(random() % 4 * 40, 'x'); }), encoder);
  REQUIRE(few.encodings & Only(Encoding::kDictionary) && few.size < 520);
  const Outcome addresses = RoundTrip(Thousand(address), encoder);
  REQUIRE(addresses.encodings & Only(Encoding::kSymbols) && addresses.size < 10'000);
  // Symbols that no longer fit are learnt again, or given up.
  const Outcome others = RoundTrip(Thousand([&](int) { return Text("\xff\0é, ZÜRICH "s, random() % 99999); }), encoder);
  REQUIRE(others.encodings & Only(Encoding::kSymbols) && others.size < 7'000);
  REQUIRE(RoundTrip(Thousand([&](int i) { return i % 30 ? address(i) : noise(i); }), encoder).size < 12'000);
  REQUIRE(RoundTrip(Thousand(noise), encoder).size < 20'010);
  REQUIRE(RoundTrip({}, encoder).size == 3);
}

void LengthsThatAreNotWantedAreCheckedToo() {
  const auto total_of = [](const std::vector<int64_t>& lengths, Wanted wanted) {
    Encoded encoded;
    AppendNumbers(lengths, 0, encoded);
    int64_t total = -1;
    ErrorOf(
        [&] { Decode(encoded, [&](Source& source) { total = ReadSplits(source, lengths.size(), wanted).back(); }); });
    return total;
  };
  for (const Wanted wanted : {Wanted{0, 1}, {999, 1000}}) {
    REQUIRE(total_of(Thousand([](int i) { return int64_t{i}; }), wanted) == 499'500);
    REQUIRE(total_of(Thousand([](int i) { return int64_t{i} << 40; }), wanted) == int64_t{499'500} << 40);
    REQUIRE(total_of(Thousand([](int i) { return int64_t{i == 500 ? -1 : 1}; }), wanted) == -1);
    // Their sum wraps to 0.
    REQUIRE(total_of(Thousand([](int i) { return int64_t{i / 16 == 9} << 60; }), wanted) == -1);
  }
}

void EachFaultIsNamed() {
  auto expect = [](const std::string& bytes, int size, const char* cause) {
    const std::string padded = bytes + std::string(kReadPadding, 0);
    Allowance allowance(1000);
    Source source = {Reader({padded.data(), bytes.size()}), kShardFormat, allowance};
    const std::string error =
        ErrorOf([&] { size == 0 ? void(ReadStrings(source, 2)) : void(ReadNumbers(source, 2, size)); });
    if (error.find(cause) == std::string::npos) std::cerr << "expected " << cause << ", found " << error << "\n";
    REQUIRE(error.find(cause) != std::string::npos);
  };
  // \1 and a byte is a constant array of half that byte.
  expect("\12", 8, "there is no encoding 10");
  expect("\11", 8, "numbers cannot be encoded as symbols");
  expect("\0xyz"s, 2, "cut short");
  expect("\1\xff\xff\xff\xff\xff\xff\xff\xff\xff\2", 8, "does not fit 64 bits");
  expect("\2\0\10"s, 1, "1 to 7 bits, not 8");
  expect("\3\3", 8, "the number of runs is 3");
  expect("\3\1\1\2\1\2", 8, "the runs hold 1 numbers, not 2");
  expect("\3\1\1\2\1\6", 8, "more than 2 numbers");
  expect("\4\1\1\2\1\2", 8, "a position is 1, in an array of 1");
  expect("\5\23", 8, "a decimal exponent is 19");
  expect("\5\1", 2, "cannot be encoded as decimal");
  expect("\7\1\1\4", 8, "a position is 2, in an array of 2");
  expect("\6\2\6\2\6\2\6\2\6\2\6\2\6\2\6\2\1\2", 8, "nested more than 8 deep");
  expect("\0\1\1"s, 0, "a length is negative");
  expect("\0\1\x80\x80\x80\x80\x20"s, 0, "4 GiB");
  expect("\11\1\xfe\x7f", 0, "would decode to more than 1000 bytes");
  expect("\4\1\4", 0, "cannot be encoded as dictionary");
  expect("\11\1\2\1\11", 0, "a symbol has 1 to 8 bytes, not 9");
  expect("\11\1\2\1\1a\1\0"s, 0, "the codes do not give the 2 bytes");
  expect("\11\1\2\1\1a\2\0\1"s, 0, "the codes do not give the 2 bytes");
  expect("\11\1\2\1\1a\2\0\xff"s, 0, "end in an escape");
}

}  // namespace
}  // namespace parcel::testing

int main() {
  // With the instructions of this processor, and then with those of any.
  for (const bool wide : {parcel::UseAvx2(), false}) {
    parcel::UseAvx2() = wide;
    parcel::testing::RandomNumbersComeBack();
    parcel::testing::AnySpanOfAnyWidthIsUnpacked();
    parcel::testing::AnyDecimalIsItsDigitsOverThePower();
  }
  parcel::testing::EachKindOfNumbersGetsItsEncoding();
  parcel::testing::EachKindOfStringsGetsItsEncoding();
  parcel::testing::LengthsThatAreNotWantedAreCheckedToo();
  parcel::testing::EachFaultIsNamed();
}
