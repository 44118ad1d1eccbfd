"""Floor plan images of the simulated building."""

import io

from PIL import Image, ImageDraw, ImageFont

from radiomap.simulation.building import SimulatedBuilding

PIXELS_PER_METER = 32
MARGIN_M = 1.0
DOOR_WIDTH_M = 1.4
_WALL_COLOR, _ROOM_COLOR, _CORRIDOR_COLOR, _TEXT_COLOR = "#475569", "#ffffff", "#eef2f6", "#64748b"


def draw_plan(building: SimulatedBuilding, floor: int) -> bytes:
    """Return a PNG floor plan of the zero-based `floor`, at PIXELS_PER_METER with a margin of MARGIN_M."""

    def convert_to_pixel(x: float, y: float) -> tuple[int, int]:
        left_m, top_m = x + MARGIN_M, building.depth_m + MARGIN_M - y
        return round(left_m * PIXELS_PER_METER), round(top_m * PIXELS_PER_METER)

    image = Image.new("RGBA", convert_to_pixel(building.width_m + MARGIN_M, -MARGIN_M))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size=22)
    outline = [convert_to_pixel(0, building.depth_m), convert_to_pixel(building.width_m, 0)]
    draw.rectangle(outline, _CORRIDOR_COLOR)
    *rooms, corridor = building.list_rooms(floor)
    for name, left, bottom, right, top in rooms:
        draw.rectangle(
            [convert_to_pixel(left, top), convert_to_pixel(right, bottom)], _ROOM_COLOR, _WALL_COLOR, 3
        )
        center_x, door_y = (left + right) / 2, top if top == corridor.bottom else bottom
        draw.line(
            [
                convert_to_pixel(center_x - DOOR_WIDTH_M / 2, door_y),
                convert_to_pixel(center_x + DOOR_WIDTH_M / 2, door_y),
            ],
            _ROOM_COLOR,
            8,
        )
        draw.text(convert_to_pixel(center_x, (top + bottom) / 2), name, _TEXT_COLOR, font, anchor="mm")
    draw.rectangle(outline, None, _WALL_COLOR, 7)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
