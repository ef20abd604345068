// Prints what each extraction gives, and the state that it leaves, on texts with every kind of end.
#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <sstream>

template <class Number> static void number(std::istream &in) {
  Number value{};
  in >> value;
  std::cout << value;
}

static void (*const extractions[])(std::istream &) = {
    number<short>, number<unsigned>, number<long long>, number<bool>, number<double>, number<char>,
    [](std::istream &in) { number<int>(in >> std::hex); },
    [](std::istream &in) { number<std::string>(in); },
    [](std::istream &in) { number<std::string>(in >> std::setw(2)); },
    [](std::istream &in) { std::string line = "old"; std::getline(in, line); std::cout << line; },
    [](std::istream &in) { char line[4] = "old"; in.getline(line, sizeof line); std::cout << line; },
    [](std::istream &in) { char word[4] = "old"; in >> std::setw(sizeof word) >> word; std::cout << word; },
    [](std::istream &in) { in.ignore(3, '\n'); },
    [](std::istream &in) { in.ignore(std::numeric_limits<std::streamsize>::max(), ' '); },
};

static void drain(std::istream &in, void (*extract)(std::istream &), std::ios::iostate throwing) {
  try {
    in.exceptions(throwing);
    for (int round = 0; round < 4; round++) {
      extract(in);
      std::cout << '|' << in.gcount() << ',' << in.rdstate() << ',' << in.width() << ' ';
    }
  } catch (const std::ios::failure &) {
    std::cout << "thrown";
  }
  std::cout << '\n';
}

int main() {
  for (std::string text : {"", "\n", "abc", "abc\n", "abcd\nef", " 12 -7\n0x1f 1", "99999999999999999999 1.5e3", "1 0  "})
    for (auto extract : extractions)
      for (auto throwing : {std::ios::goodbit, std::ios::failbit}) {
        std::istringstream in_memory(text);
        drain(in_memory, extract, throwing);
        std::ofstream("text") << text;
        std::ifstream in_file("text");
        drain(in_file, extract, throwing);
      }
}
