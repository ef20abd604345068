// Strings, containers and streams of the C++ library.
#include "draw.h"
#include <fstream>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <sstream>
#include <unordered_map>

static void use_containers() {
  static int comparisons;
  auto less = [](int a, int b) { return comparisons++, a < b; };
  std::map<int, int, decltype(less)> tree(less);
  std::unordered_map<std::string, int> table;
  std::list<int> list, other;
  for (int round = 0; round < 6 * ROUNDS; round++) {
    int key = draw(round / 100 % 2 ? 8 : 80);
    if (draw(2)) tree[key]++;
    else tree.erase(key);
    // The count of comparisons depends on the shape of the tree.
    if (!tree.empty()) std::printf("%d %d %d,", comparisons, tree.begin()->first, tree.rbegin()->first);
  }
  for (int round = 0; round < ROUNDS; round++) {
    table[draw_text("ab", 18)]++;
    list.push_back(draw(100));
    if (!draw(4)) other.splice(other.begin(), list, list.begin());
    if (!draw(8)) list.reverse(), list.swap(other);
  }
  list.sort();
  for (auto [key, value] : tree) std::cout << key << '=' << value << ' ';
  for (auto [key, value] : table) std::cout << key << '=' << value << ' ';
  for (int value : list) std::cout << value << ' ';
  for (int value : other) std::cout << value << ' ';
  std::cout << table.bucket_count() << std::endl;
}

static void use_streams() {
  std::cout << std::setw(8) << std::setfill('.') << -42 << std::hex << std::showbase << ' ' << 255u << std::dec << ' '
            << 2.5 << ' ' << std::fixed << std::setprecision(2) << 1e6 / 3 << ' ' << std::boolalpha << true << '\n';
  std::stringstream text("12 -3.5e1 word rest of line\nskipped;99999999999");
  int number;
  double real;
  std::string word, line;
  text >> number >> real >> word >> std::ws;
  std::getline(text, line).ignore(100, ';');
  std::cout << number << real << word << line;
  std::cout << bool(text >> number) << number << text.eof() << '\n';

  std::ofstream("file") << "first " << 17 << "\nsecond\n";
  std::ifstream file("file");
  char start[6];
  file >> start >> number;
  std::cout << start << number << file.tellg();
  std::cout << file.seekg(-7, std::ios::end).rdbuf();
  file.exceptions(std::ios::failbit);
  try {
    file >> number;
  } catch (const std::ios::failure &failure) {
    std::cout << failure.what() << '\n';
  }
}

int main() {
  std::string text = "some " + std::to_string(1234) + " text that is too long to lie inside";
  text.insert(4, 3, '!').replace(text.find("too"), 3, "rather").erase(0, 1);
  std::cout << text << text.rfind('t') << text.substr(3, 6).compare("!!!") << std::stod("1.25") << std::endl;
  use_containers();
  use_streams();
}
