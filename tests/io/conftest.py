import io
import json
import zipfile

import openpyxl
import pytest


@pytest.fixture
def write(tmp_path):
    """Write text, bytes, JSON Lines (a list) or a zip (a dict of members), and give the path."""

    def encode(content, encoding="utf-8"):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        if isinstance(content, dict):
            buffer = io.BytesIO()
            with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, member in content.items():
                    archive.writestr(name, encode(member))
            return buffer.getvalue()
        return content.encode(encoding) if isinstance(content, str) else content

    def write(content, name="data", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(encode(content, encoding))
        return path

    return write


@pytest.fixture
def write_workbook(tmp_path):
    """Write one sheet for each keyword, and give the path."""

    def write_workbook(cells=(), **sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
                cell.data_type = "s"
            for address in cells:
                sheet[address] = "stray"
        workbook.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return write_workbook
